"""What can go wrong while decoding."""

from tsgbnf.errors import TsgbnfError


class VocabularyError(TsgbnfError):
    """A vocabulary is malformed, or its tokens' bytes cannot be known."""


class IllegalTokenError(TsgbnfError):
    """A token was taken that the mask does not allow."""


class PrefixError(TsgbnfError):
    """The text to continue is not the start of a sentence."""


class SuffixError(TsgbnfError):
    """No sentence starts with the prefix and ends with the suffix."""


class BudgetError(TsgbnfError):
    """No sentence was found that fits in the token budget."""


class DeadEndError(TsgbnfError):
    """No token can come next."""


class ModelError(TsgbnfError):
    """A model cannot be loaded, or cannot run what it is given."""


class SettingError(TsgbnfError):
    """A setting is out of range, or does not go with another."""


def all_masked(token_count: int) -> DeadEndError:
    return DeadEndError(
        "every token that the grammar allows has a score of -inf",
        place=f"token {token_count + 1}",
        remedy="drop what bans them, such as a minimum length, bad words or a logit bias",
    )
