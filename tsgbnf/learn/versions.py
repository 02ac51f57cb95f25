"""Check that a compiled parser was generated from a grammar."""

from collections.abc import Iterator, Mapping
from typing import Any

from tsgbnf.compiler.ir.rule_graph import reachable_rules
from tsgbnf.compiler.ir.source import SourceGrammar
from tsgbnf.learn.abi import ABIS, TSLanguage
from tsgbnf.learn.isolation import ScannerError

Document = Mapping[str, Any]

_REMEDY = "build the parser from this grammar (`tree-sitter build`), or give its own grammar.json"


def _nodes(value: object) -> Iterator[Document]:
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            if isinstance(item.get("type"), str):
                yield item
            pending.extend(item.values())
        elif isinstance(item, list):
            pending.extend(item)


def aliases(document: Document) -> dict[str, list[str]]:
    """The other names of each symbol."""
    found: dict[str, list[str]] = {}
    for node in _nodes(document):
        if node["type"] == "ALIAS":
            for inner in _nodes(node.get("content")):
                found.setdefault(str(inner.get("name")), []).append(str(node.get("value")))
    return found


def check_parser(
    language: TSLanguage, document: Document, grammar: SourceGrammar, parser: str, strict: bool
) -> None:
    """Unless `strict`, only the external tokens must be the same."""
    if language.abi_version not in ABIS:
        cause = f"its ABI is {language.abi_version}, and only {ABIS[0]} to {ABIS[-1]} can be probed"
        remedy = f"run `tree-sitter generate --abi {ABIS[-1]}`, and build it again"
        raise ScannerError(cause, place=parser, remedy=remedy)

    def mismatch(detail: str, remedy: str = _REMEDY) -> ScannerError:
        cause = f"this parser is of another version or grammar than `{grammar.name}`: {detail}"
        return ScannerError(cause, place=parser, remedy=remedy)

    externals, count = document.get("externals") or [], language.external_token_count
    if count != len(externals):
        raise mismatch(f"it has {count} external tokens, and the grammar has {len(externals)}")
    total = language.symbol_count + language.alias_count
    names = [(name or b"").decode(errors="replace") for name in language.symbol_names[:total]]
    other_names = aliases(document)
    for number, external in enumerate(externals):
        own, theirs = external.get("name"), names[language.scanner_symbols[number]]
        if own and own not in grammar.rules and theirs not in (own, *other_names.get(own, ())):
            raise mismatch(f"its external token {number + 1} is `{theirs}`, not `{own}`")
    if not strict:
        return
    remedy = f"{_REMEDY}; or add --any-version, since the external tokens are the same"
    values = {str(n.get("value")) for n in _nodes(document) if n["type"] in ("STRING", "ALIAS")}
    known = {*grammar.rules, *grammar.externals, *(value.partition("\0")[0] for value in values)}
    for symbol, name in enumerate(names):
        metadata = language.symbol_metadata[symbol]
        if symbol and (metadata.visible or metadata.named) and name not in known:
            raise mismatch(f"it has `{name}`, and the grammar does not", remedy)
    absent = set(names).union(document.get("inline") or (), other_names)
    for name in reachable_rules(grammar.rules, [grammar.start]):
        if name not in absent and not name.startswith("_"):
            raise mismatch(f"it lacks the rule `{name}`", remedy)
