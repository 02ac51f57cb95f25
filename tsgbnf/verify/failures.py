"""What can go wrong with a judge."""

from tsgbnf.errors import TsgbnfError


class JudgeError(TsgbnfError):
    """A parser or an oracle is missing, or does not work."""
