"""A tree-sitter parser as a judge."""

import ctypes
import importlib
import importlib.util
import mmap
from collections.abc import Iterator
from pathlib import Path

from tree_sitter import LANGUAGE_VERSION, MIN_COMPATIBLE_LANGUAGE_VERSION, Language, Node, Parser

from tsgbnf.verify.failures import JudgeError

_COLLECTION = "tree_sitter_languages"
_CAPSULE_NAME = b"tree_sitter.Language"  # the capsule points at it, so it must stay alive
_FORMS = (
    "--parser takes a module (tree_sitter_ruby, or MODULE:FUNCTION), a built library "
    "(ruby.so, or PATH:NAME), or a language of py-tree-sitter-languages, once that is installed"
)


class TreeSitter:
    name = "tree-sitter"
    is_quick = True
    causes_are_steady = False  # recovery puts the error elsewhere when the text around it changes

    def __init__(self, language: Language) -> None:
        self._parser = Parser(language)
        self._last: tuple[str, Node] | None = None
        self.rules = frozenset(
            str(language.node_kind_for_id(kind))
            for kind in range(language.node_kind_count)
            if language.node_kind_is_named(kind) and language.node_kind_is_visible(kind)
        )

    def parses(self, text: str) -> bool:
        return not self._root(text).has_error

    def fault(self, text: str) -> str | None:
        """The first error in the tree, if it has one."""
        node = self._root(text)
        if not node.has_error:
            return None
        parent = node
        while inner := next((c for c in node.children if c.has_error and _is_telling(c)), None):
            parent, node = node, inner
        if node.is_missing:
            return f"missing {node.type!r} in {parent.type}"
        if not node.is_error:
            return f"a hidden token is missing in {node.type}"
        kinds = " ".join(child.type for child in node.children[:2])
        return f"error in {parent.type}, at {kinds or 'ERROR'}"

    def tokens(self, text: str) -> list[tuple[int, int]]:
        """The span in bytes of each token that is not blank or part of a comment."""
        data = text.encode()
        return [
            node.byte_range
            for node in _nodes(self._root(text), into_extras=False)
            if not (node.child_count or node.is_extra)
            and data[node.start_byte : node.end_byte].strip()
        ]

    def rules_used(self, text: str) -> set[str]:
        """The kinds of named node in the tree. A tree with errors counts for nothing."""
        root = self._root(text)
        return set() if root.has_error else {node.type for node in _nodes(root) if node.is_named}

    def rule_at(self, text: str, offset: int) -> str:
        """The innermost named node at a character, and its parent."""
        root = self._root(text)
        start = len(text[:offset].encode())
        node = root.named_descendant_for_byte_range(start, start + 1) or root
        return f"{node.parent.type} > {node.type}" if node.parent else node.type

    def _root(self, text: str) -> Node:
        if self._last is None or self._last[0] is not text:
            self._last = text, self._parser.parse(text.encode()).root_node
        return self._last[1]


def _is_telling(node: Node) -> bool:
    """A character that starts no token is an error inside an error, and says less than that."""
    return not node.is_error or node.child_count > 0 or not (node.parent and node.parent.is_error)


def _nodes(root: Node, *, into_extras: bool = True) -> Iterator[Node]:
    pending = [root]
    while pending:
        node = pending.pop()
        yield node
        if into_extras or not node.is_extra:
            pending.extend(reversed(node.children))


def load_parser(spec: str) -> TreeSitter:
    """Load MODULE[:FUNCTION], LIBRARY[:NAME], or a language of py-tree-sitter-languages."""
    return TreeSitter(language_at(find_language(spec)))


def language_at(address: int) -> Language:
    signature = (ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)
    new_capsule = ctypes.PYFUNCTYPE(*signature)(("PyCapsule_New", ctypes.pythonapi))
    return Language(new_capsule(address, _CAPSULE_NAME, None))


def find_language(spec: str) -> int:
    """The address of the TSLanguage that `load_parser` would use."""
    where, _, name = (spec, "", "") if Path(spec).is_file() else spec.partition(":")
    if Path(where).is_file():
        stem = Path(where).name.partition(".")[0].replace("-", "_")
        name = name or stem.removeprefix("libtree_sitter_")
        found: object = _from_library(Path(where), name)
    else:
        found = _from_module(where, name or "language") or _from_collection(spec)
    if not (address := _address(found)):
        cause = "tree-sitter cannot use this parser: its function returns no language"
        raise JudgeError(cause, place=spec, remedy=_FORMS)
    abi = ctypes.c_uint32.from_address(address).value
    if not MIN_COMPATIBLE_LANGUAGE_VERSION <= abi <= LANGUAGE_VERSION:
        raise JudgeError(
            f"tree-sitter cannot use this parser: its ABI is {abi}, and only "
            f"{MIN_COMPATIBLE_LANGUAGE_VERSION} to {LANGUAGE_VERSION} can be read",
            place=spec,
            remedy=f"run `tree-sitter generate --abi {LANGUAGE_VERSION}`, and build it again",
        )
    return address


def _address(found: object) -> int | None:
    """Older bindings return the address itself, and newer ones a capsule."""
    if isinstance(found, int):
        return found if found >= mmap.PAGESIZE else None
    signature = (ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    open_capsule = ctypes.PYFUNCTYPE(*signature)(("PyCapsule_GetPointer", ctypes.pythonapi))
    try:
        return int(open_capsule(found, _CAPSULE_NAME))
    except ValueError:
        return None


def _from_module(module: str, function: str) -> object:
    if not all(part.isidentifier() for part in module.split(".")):
        return None
    try:
        return getattr(importlib.import_module(module), function, lambda: None)()
    except ImportError:
        return None


def _from_collection(name: str) -> object:
    # Its own get_language fails with current bindings, but its library works.
    package = importlib.util.find_spec(_COLLECTION)
    if not (package and package.origin and name.replace("-", "_").isidentifier()):
        raise JudgeError("no such parser is installed", place=name, remedy=_FORMS)
    return _from_library(Path(package.origin).with_name("languages.so"), name)


def _from_library(path: Path, name: str) -> object:
    symbol = f"tree_sitter_{name.replace('-', '_').removeprefix('tree_sitter_')}"
    try:
        entry = getattr(ctypes.CDLL(str(path.resolve())), symbol)
    except (OSError, AttributeError) as error:
        raise JudgeError(f"cannot load {symbol}: {error}", place=str(path), remedy=_FORMS) from None
    entry.restype = ctypes.c_void_p
    return entry()
