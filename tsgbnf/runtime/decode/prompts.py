"""The ids that a model reads: its template, the thinking, the gap to fill and a healed prefix."""

from collections.abc import Sequence
from typing import NamedTuple

from tsgbnf.gbnf.model import Literal, TokenRef, walk
from tsgbnf.replies.thinking import USUAL, Markers
from tsgbnf.runtime.constraint import Constraint
from tsgbnf.runtime.decode.replies import Frame
from tsgbnf.runtime.errors import ModelError, SettingError, VocabularyError
from tsgbnf.runtime.models.protocol import LanguageModel
from tsgbnf.runtime.tokens import spelling
from tsgbnf.runtime.tokens.vocabulary import Vocabulary

# From the chat templates that llama.cpp ships.
MARKERS = (
    USUAL,
    Markers("<seed:think>", "</seed:think>"),
    Markers("<mm:think>", "</mm:think>"),
    Markers("<thinking>", "</thinking>"),
    Markers("[THINK]", "[/THINK]"),
    Markers("<|START_THINKING|>", "<|END_THINKING|>"),
    Markers("<|channel>thought", "<channel|>"),
)
# The tokens that stand before the prefix, the suffix and the middle.
FILLING = (
    ("<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"),
    ("<fim_prefix>", "<fim_suffix>", "<fim_middle>"),
    ("<fim-prefix>", "<fim-suffix>", "<fim-middle>"),
    ("<\uff5cfim\u2581begin\uff5c>", "<\uff5cfim\u2581hole\uff5c>", "<\uff5cfim\u2581end\uff5c>"),
    ("<|code_prefix|>", "<|code_suffix|>", "<|code_middle|>"),
    ("\u2581<PRE>", "\u2581<SUF>", "\u2581<MID>"),
    (" <PRE>", " <SUF>", " <MID>"),
    ("<PRE>", "<SUF>", "<MID>"),
    ("[PREFIX]", "[SUFFIX]", ""),  # the suffix comes first, and the prefix runs on into the middle
)
_LOOK_BACK = 48  # tokens, enough for a marker that is spelt a byte at a time


class Prepared(NamedTuple):
    frame: Frame
    ids: list[int]
    healed_ids: list[int]
    """What follows `ids` if the prefix is not to be healed."""


def prepare(
    model: LanguageModel,
    constraint: Constraint,
    prompt: str,
    raw: bool,
    prefix: str,
    suffix: str,
    think: bool,
    max_tokens: int,
) -> Prepared:
    """Refuses up front a run that could not be seen through."""
    _check(model, constraint, prompt + prefix + suffix)
    if suffix and (marks := _filling_tokens(model.vocabulary)):
        frame = Frame(constraint, prefix, suffix)
        ids, end = _ask_for_the_middle(model, prompt, frame, marks)
    else:
        bare = [] if raw and prefix and not prompt else model.encode(prompt, raw=raw, prefix="")
        ending = _ending(model.vocabulary, bare)
        opened = _opened(ending, constraint)
        frame = Frame(constraint, prefix, suffix, think=think, opened=opened)
        start = "" if frame.markers else frame.prefix
        if opened and not frame.markers:
            start = f"\n{opened.closing}\n\n{start}"
        elif not think and not raw:
            start = _empty_thinking(ending, constraint) + start
        ids = model.encode(prompt, raw=raw, prefix=start) if start else bare
        end = len(ids)
    # The last generated token is never fed back.
    if model.context_size is not None and len(ids) + max_tokens - 1 > model.context_size:
        raise ModelError(
            f"the prompt's {len(ids)} tokens and {max_tokens} more do not fit in a context of "
            f"{model.context_size}",
            place=model.name,
            remedy="shorten the prompt, lower --max-tokens or raise --context-size",
        )
    cut = _where_to_heal(frame, ids, end) if prefix else end
    frame.healed = len(frame.constraint._masks.decode(ids[cut:end]))
    return Prepared(frame, ids[:cut] + ids[end:], ids[cut:end])


def _check(model: LanguageModel, constraint: Constraint, text: str) -> None:
    if constraint.vocabulary.tokens != model.vocabulary.tokens:
        raise VocabularyError(
            "the constraint was built for another model's vocabulary",
            place=model.name,
            remedy="build it with Constraint(gbnf, model.vocabulary)",
        )
    try:
        text.encode()
    except UnicodeEncodeError:
        raise SettingError(
            "the prompt, prefix or suffix is not valid Unicode", remedy="pass it as UTF-8"
        ) from None


def _ending(vocabulary: Vocabulary, ids: Sequence[int]) -> str:
    """The last text of a prompt, control tokens included."""
    names = {id: name.encode() for name, id in vocabulary.names.items()}
    known = (id for id in ids[-_LOOK_BACK:] if 0 <= id < len(vocabulary))
    data = b"".join(vocabulary.tokens[id] or names.get(id, b"") for id in known)
    return data.decode(errors="replace").rstrip()


def _opened(ending: str, constraint: Constraint) -> Markers | None:
    """The markers of the thinking that a prompt ends in, unless the grammar sees to that itself."""
    own = constraint._markers
    if own and own.opening and ending.endswith(own.opening.rstrip() or own.opening):
        return own
    found = next((each for each in MARKERS if ending.endswith(each.opening)), None)
    if found and own and own.opening:
        raise SettingError(
            f"the prompt opens thinking with {found.opening}, and the grammar with {own.opening}",
            place=constraint.name,
            remedy=f"give --think-markers '{found.opening}' '{found.closing}', or drop --think",
        )
    if found and own:
        return found._replace(closing=own.closing)
    return None if found and _mentions(constraint, found.closing) else found


def _mentions(constraint: Constraint, marker: str) -> bool:
    id = constraint.vocabulary._id_of(marker)
    for node in (node for body in constraint.grammar.values() for node in walk(body)):
        if isinstance(node, Literal | TokenRef) and marker in (node.text or ""):
            return True
        if isinstance(node, TokenRef) and (id, id) in node.ids:
            return True
    return False


def _empty_thinking(ending: str, constraint: Constraint) -> str:
    """What tells a model that opens the thinking by itself that it is over."""
    for opening, closing in (constraint._markers or USUAL, *MARKERS):
        if None not in map(constraint.vocabulary._id_of, (opening, closing)):
            return "" if ending.endswith(closing) else f"{opening}\n\n{closing}\n\n"
    return ""


def _filling_tokens(vocabulary: Vocabulary) -> tuple[str, str, str] | None:
    usable = (m for m in FILLING if None not in map(vocabulary._id_of, filter(None, m)))
    return next(usable, None)


def _ask_for_the_middle(
    model: LanguageModel, prompt: str, frame: Frame, marks: tuple[str, str, str]
) -> tuple[list[int], int]:
    """And where the prefix ends among those ids. The prompt stands above it, with no template."""
    before = marks[0] + prompt + "\n" * bool(prompt and not prompt.endswith("\n")) + frame.prefix
    after = marks[1] + frame.suffix
    ids = model.encode(
        before + after + marks[2] if marks[2] else after + before, raw=True, prefix=""
    )
    if (divider := model.vocabulary._id_of(marks[1])) not in ids:
        raise ModelError(
            f"the tokenizer does not read {marks[1]} as the token of that name",
            place=model.name,
            remedy="try another copy of the model",
        )
    return ids, ids.index(divider) if marks[2] else len(ids)


def _where_to_heal(frame: Frame, ids: Sequence[int], end: int) -> int:
    """The first of the prefix's last tokens that a longer token could stand for."""
    masks, prefix = frame.constraint._masks, frame.prefix.encode()
    cut, tail = end, b""
    for index in reversed(range(max(1, end - _LOOK_BACK), end)):
        if not 0 <= ids[index] < len(masks.texts) or not (text := masks.texts[ids[index]]):
            break
        if not prefix.endswith(tail := text + tail):
            break
        if len(spelling.beyond(masks.trie, tail)):
            cut = index
    return cut
