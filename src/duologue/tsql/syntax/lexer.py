"""Splits a batch into tokens."""

import re

from msgspec import Struct

from duologue.tsql.errors import Ends, SqlError

MAX_BATCH_LENGTH = 2**26
MAX_TOKENS = 500_000
MAX_NAME_LENGTH = 128

STRING = r"'[^']*+(?:''[^']*+)*+'"
BRACKETED = r"\[[^\]]*+(?:\]\][^\]]*+)*+\]"
QUOTED = r'"[^"]*+(?:""[^"]*+)*+"'
_TOKEN = re.compile(
    rf"""(?:[\s\ufeff\u200b\x00\x1a]++|--[^\n]*+)*+(?:
        (?P<nstring>[Nn]{STRING}) | (?P<word>(?:[^\W\d]|\#)[\w@#$]*+) | (?P<variable>@[\w@#$]*+)
      | (?P<comment>/\*) | (?P<binary>0[xX][0-9a-fA-F]*+)
      | (?P<number>\$?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][+-]?[0-9]++)?)
      | (?P<symbol><>|::|[-+*/%&|^<>!]=|![<>]|[-+*/%&|^~<>=(),.;:])
      | (?P<string>{STRING}) | (?P<name>{BRACKETED}) | (?P<quoted>{QUOTED}) | (?P<end>\Z) | (?P<other>\$?\w+|.))""",
    re.VERBOSE | re.DOTALL,
)
_COMMENT_MARK = re.compile(r"/\*|\*/")


class Token(Struct, gc=False):
    kind: str
    text: str  # without its quotes
    key: str  # a word in capitals, or a symbol; empty for anything else
    line: int
    start: int
    end: int


def syntax_error(number: int, message: str, line: int) -> SqlError:
    return SqlError(number, message, Ends.SCOPE, level=15, line=line)


def quotable(text: str, tokens: list[Token], position: int) -> str:
    """For an error to quote. What closely follows the word PASSWORD may be one, or part of one with a stray quote."""
    return "***" if any(token.key.endswith("PASSWORD") for token in tokens[max(position - 4, 0) : position]) else text


def comment_end(text: str, start: int) -> int | None:
    """Where the comment that opens at `start` ends. Comments nest."""
    depth = 0
    for mark in _COMMENT_MARK.finditer(text, start):
        depth += 1 if mark[0] == "/*" else -1
        if not depth:
            return mark.end()
    return None


def tokenize(text: str) -> list[Token]:
    if len(text) > MAX_BATCH_LENGTH:
        raise syntax_error(8631, f"The batch is longer than {MAX_BATCH_LENGTH:,} characters; split it with GO.", 1)
    tokens: list[Token] = []
    position, line, counted = 0, 1, 0
    while len(tokens) <= MAX_TOKENS:
        found = _TOKEN.match(text, position)
        assert found is not None
        kind = found.lastgroup or ""
        start, position = found.span(kind)
        line += text.count("\n", counted, start)
        counted = start
        value, key = text[start:position], ""
        if kind == "word":
            key = value.upper()
        elif kind == "symbol":
            key = value
        elif kind in ("string", "nstring"):
            value = value[value.index("'") + 1 : -1].replace("''", "'").replace("\\\n", "").replace("\\\r\n", "")
        elif kind in ("name", "quoted"):
            value = value[1:-1].replace(value[-1] * 2, value[-1])
        elif kind == "comment":
            position = comment_end(text, start) or 0
            if not position:
                raise syntax_error(113, "Missing end comment mark '*/'.", line)
            continue
        elif kind == "other" and value in "'[\"":
            rest = quotable(text[position : position + 40], tokens, len(tokens))
            raise syntax_error(105, f"Unclosed quotation mark after the character string '{rest}'.", line)
        elif kind == "end":
            # Enough of them that the parser can look ahead freely.
            return tokens + [Token(kind, "", "", tokens[-1].line if tokens else 1, start, start)] * 6
        if len(value) > MAX_NAME_LENGTH and kind in ("word", "name", "variable", "number"):
            raise syntax_error(
                103, f"The identifier that starts with '{value[:40]}' is too long. Maximum length is 128.", line
            )
        tokens.append(Token(kind, value, key, line, start, position))
    raise syntax_error(8631, f"The batch has more than {MAX_TOKENS:,} tokens; split it with GO.", line)
