"""The ids that a model reads: its template, the thinking, the gap to fill and a healed prefix."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from tsgbnf.gbnf.model import Literal, TokenRef, walk
from tsgbnf.replies.holes import MARKDOWN, is_fenced
from tsgbnf.replies.thinking import USUAL, Markers
from tsgbnf.runtime.constraint import Constraint
from tsgbnf.runtime.decode import middle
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
    Markers("<|open|>think<|sep|>", "<|close|>think<|sep|><|open|>response<|sep|>"),
    Markers("Here are my reasoning steps:", "[BEGIN FINAL RESPONSE]"),
)
_OTHER_TAG = re.compile(r"<(\w[\w:|]*think[\w:]*|think[\w:]+)>\Z")
_LOOK_BACK = 64  # tokens, enough for a marker that is spelt a byte at a time


class Prepared(NamedTuple):
    model: LanguageModel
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
    if suffix and (marks := middle.marks_of(model.vocabulary)):
        frame = Frame(constraint, prefix, suffix)
        ids, end = middle.ask(model, prompt, frame, marks)
        model = middle.Filling(model)
    else:
        bare = [] if raw and prefix and not prompt else model.encode(prompt, raw=raw, prefix="")
        ending = _ending(model.vocabulary, bare)
        opened = _opened(ending, constraint)
        own = None if opened else _own_markers(ending, constraint)
        if own and think and not prefix + suffix and _would_pass_for_prose(own, constraint):
            constraint = constraint._with_thinking(own)
        frame = Frame(constraint, prefix, suffix, think=think, opened=opened)
        start = "" if frame.markers else frame.prefix
        if opened and not frame.markers:
            start = f"\n{opened.closing}\n\n{start}"
        elif own and not think and not raw:
            start = f"{own.opening}\n\n{own.closing}\n\n{start}"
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
    return Prepared(model, frame, ids[:cut] + ids[end:], ids[cut:end])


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
    if not found and (tag := _OTHER_TAG.search(ending)):
        found = Markers(tag[0], f"</{tag[1]}>")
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


def _own_markers(ending: str, constraint: Constraint) -> Markers | None:
    """Those with which a model may open the thinking by itself, unless the prompt has closed it."""
    for markers in (constraint._markers or USUAL, *MARKERS):
        if None not in map(constraint.vocabulary._id_of, markers):
            return None if ending.endswith(markers.closing) else markers
    return None


def _would_pass_for_prose(markers: Markers, constraint: Constraint) -> bool:
    has_prose = MARKDOWN in constraint.grammar or is_fenced(constraint.grammar)
    return has_prose and not constraint._markers and constraint._starts(markers.opening)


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
