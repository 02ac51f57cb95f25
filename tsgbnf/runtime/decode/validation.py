"""Judging saved model output: valid, cut off or invalid."""

import dataclasses
import functools
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from tsgbnf.errors import FileError
from tsgbnf.files import read_text
from tsgbnf.gbnf.model import ROOT, Ref
from tsgbnf.gbnf.positions import Lines
from tsgbnf.replies.holes import FENCE, is_fenced
from tsgbnf.replies.lead_in import lead_in
from tsgbnf.replies.rules import in_use
from tsgbnf.replies.thinking import ANSWER, markers_in
from tsgbnf.runtime.decode import extraction
from tsgbnf.runtime.decode.blocks import Block, Blocks
from tsgbnf.runtime.decode.checking import Checker, Inspector, Objection
from tsgbnf.runtime.decode.records import read_records
from tsgbnf.runtime.decode.replies import StopReason
from tsgbnf.runtime.parsing.recognizer import Recognizer, Status, Verdict


class Validity(StrEnum):
    VALID = "valid"
    CUT_OFF = "cut off"
    INVALID = "invalid"


_VALIDITY = {
    Status.ACCEPTED: Validity.VALID,
    Status.PREFIX: Validity.CUT_OFF,
    Status.REJECTED: Validity.INVALID,
}


@dataclass(frozen=True, slots=True)
class Judgement:
    file: str
    record: int | None
    """The line of a JSON Lines file that holds the text."""
    validity: Validity
    line: int
    column: int
    """Within the text: the first character refused, or else its end."""
    message: str


class Validator:
    def __init__(self, recognizer: Recognizer, checker: Checker | None = None) -> None:
        self._recognizer, self._checker = recognizer, checker
        self._fenced = is_fenced(recognizer.grammar)
        self._markers = markers_in(recognizer.grammar)

    def judge_text_file(self, path: Path) -> Judgement:
        return self._judge(path, None, read_text(path), was_cut=False)

    def judge_json_lines(self, path: Path, field: str) -> Iterator[Judgement]:
        records = list(read_records(path, field))
        if not records:
            raise FileError(
                "it holds no output", place=str(path), remedy="write one JSON value a line"
            )
        for record in records:
            was_cut = record.fields.get("stop_reason") == StopReason.LENGTH
            yield self._judge(path, record.line, record.text, was_cut)

    def _judge(self, path: Path, record: int | None, text: str, was_cut: bool) -> Judgement:
        verdict = self._check(text)
        validity, message = _VALIDITY[verdict.status], str(verdict)
        line, column = verdict.line, verdict.column
        if validity is Validity.VALID and was_cut:
            validity, message = Validity.CUT_OFF, "a sentence, but the token limit stopped it"
        elif not was_cut and (found := self._objection(text, verdict)):
            line, column = Lines(text).position(found.start or 0)
            validity, message = Validity.INVALID, f"refused at {line}:{column}: {found.message}"
        elif validity is Validity.INVALID and verdict.found == "\r":
            message += "; the text has CR line endings, which this grammar does not take"
        elif verdict.could_end and text[verdict.offset :].isspace():
            message += "; it is valid without the white space at its end"
        return Judgement(str(path), record, validity, line, column, message)

    def _objection(self, text: str, verdict: Verdict) -> Objection | None:
        if self._checker is None or verdict.status is Status.REJECTED:
            return None
        grammar, closing = self._recognizer.grammar, self._markers and self._markers.closing
        is_whole = self._recognizer.accepts(text)
        answer = text.partition(closing)[2] if closing and closing in text else text
        start = len(text) - len(answer)
        if self._fenced and not is_whole and not extraction.has_fence(answer):
            blocks: tuple[Block, ...] = (Block("", answer, start, len(text), True),)
        else:
            start += len(answer) - len(answer.lstrip("\n")) if start else 0
            blocks = Blocks(grammar, self._recognizer._engine).find(text, start, self._fenced)
        inspector = Inspector(self._checker, grammar)
        if verdict.accepted:
            return inspector.check(text, answer, blocks)
        # A grammar may wait for more where the text is whole, and has a wrong name.
        return inspector.foresee(text, answer, blocks, "") if inspector.foresees else None

    def _check(self, text: str) -> Verdict:
        """Under a fenced grammar the text is a whole reply, or the code that was taken from one.

        Under a grammar with thinking it may also be the answer alone.
        """
        if self._markers:
            whole, (opening, closing) = self._recognizer.check(text), self._markers
            has_thinking = text.startswith(opening) if opening else closing in text
            return whole if has_thinking or whole.accepted else self._answers._check(text)
        if not self._fenced:
            return self._recognizer.check(text)
        as_reply = self._recognizer.check(text) if extraction.has_fence(text) else None
        if as_reply and as_reply.accepted:
            return as_reply
        as_code = self._check_code(text)
        # Code may hold a line of backticks, so the reading that gets further is taken.
        if as_reply and not as_code.accepted and as_reply.offset >= as_code.offset:
            return as_reply
        return as_code

    def _check_code(self, code: str) -> Verdict:
        verdict = self._recognizer.check(self._opening + code)
        if verdict.status is not Status.REJECTED:
            closes = any(
                self._recognizer.accepts(f"{self._opening}{body}\n{FENCE}")
                for body in {code, code.removesuffix("\n")}
            )
            verdict = dataclasses.replace(
                verdict, status=Status.ACCEPTED if closes else Status.PREFIX
            )
        return dataclasses.replace(
            verdict, offset=verdict.offset - len(self._opening), line=verdict.line - 1
        )

    @functools.cached_property
    def _answers(self) -> "Validator":
        return Validator(Recognizer(in_use({**self._recognizer.grammar, ROOT: Ref(ANSWER)})))

    @functools.cached_property
    def _opening(self) -> str:
        return lead_in(self._recognizer.grammar).before
