"""Work on many streams shares a transaction, yet trouble with one must not stop the others."""

from collections.abc import Callable, Sequence

from duologue.errors import Error, Unavailable


def together_or_singly[T](work: Callable[[Sequence[T]], None], parts: Sequence[T]) -> list[tuple[T, Error]]:
    """Returns the parts that could not be done even alone, each with the reason."""
    try:
        if parts:
            work(parts)
    except Unavailable:
        raise
    except Error as error:
        if len(parts) == 1:
            return [(parts[0], error)]
        return [failure for part in parts for failure in together_or_singly(work, [part])]
    return []
