"""What can go wrong while decoding."""

from tsgbnf.errors import TsgbnfError


class VocabularyError(TsgbnfError):
    """A vocabulary is malformed, or its tokens' bytes cannot be known."""


class IllegalTokenError(TsgbnfError):
    """A token was taken that the mask does not allow."""


class PrefixError(TsgbnfError):
    """The text to continue is not the start of a sentence."""


class BudgetError(TsgbnfError):
    """No sentence was found that fits in the token budget."""


class DeadEndError(TsgbnfError):
    """No token can come next."""
