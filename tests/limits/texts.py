"""Text that is legal, and that careless code would misread."""

import re

ODD = {
    "quotes": """a'b"c\\d`e` $(touch x); -- %s %(a)s ? :a {0} $1 \\""",
    "markup": "<script>alert(1)</script><odd a='b'>[bold]{{7*7}}&amp;]]>",
    "controls": "\x1b[2J\x07\r\nERROR forged\t\x7f\x9b\u202e\u2028'\\\n",
    "alphabets": "Zoë İß e\u0301 中 😀",
    "option": "--help",
    "null": "NULL",
    "array": '{a,"b"} /../%2F#',
    "padded": " a ",
    "longest": "é" * 127 + "中",
}
TEXTS = list(ODD.values())
BODIES = ["", "x\0y\0", "\\" * 20_000, "a://b:" * 50_000]
"""Too odd for a name."""
STEERS_A_TERMINAL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e]")


def in_xml(text):
    """XML has no way to write most control characters."""
    return re.sub("[\x07\x1b]", "\ufffd", text)
