"""The C structures of a generated parser, as tree-sitter's parser.h lays them out."""

from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    c_bool,
    c_char_p,
    c_int32,
    c_uint,
    c_uint8,
    c_uint16,
    c_uint32,
    c_void_p,
    sizeof,
)

ABIS = range(13, 16)
STATE_SIZE = 1024  # TREE_SITTER_SERIALIZATION_BUFFER_SIZE

Advance = CFUNCTYPE(None, c_void_p, c_bool)
Action = CFUNCTYPE(None, c_void_p)
Column = CFUNCTYPE(c_uint32, c_void_p)
Question = CFUNCTYPE(c_bool, c_void_p)


class TSLexer(Structure):
    _fields_ = (
        ("lookahead", c_int32),
        ("result_symbol", c_uint16),
        ("advance", Advance),
        ("mark_end", Action),
        ("get_column", Column),
        ("is_at_included_range_start", Question),
        ("eof", Question),
        ("log", Action),
    )


class TSSymbolMetadata(Structure):
    _fields_ = (("visible", c_bool), ("named", c_bool), ("supertype", c_bool))


class TSLanguage(Structure):
    """Each ABI only adds fields at the end: 14 `primary_state_ids`, and 15 those after it."""

    _fields_ = (
        ("abi_version", c_uint32),
        ("symbol_count", c_uint32),
        ("alias_count", c_uint32),
        ("token_count", c_uint32),
        ("external_token_count", c_uint32),
        ("state_count", c_uint32),
        ("large_state_count", c_uint32),
        ("production_id_count", c_uint32),
        ("field_count", c_uint32),
        ("max_alias_sequence_length", c_uint16),
        ("parse_table", c_void_p),
        ("small_parse_table", c_void_p),
        ("small_parse_table_map", c_void_p),
        ("parse_actions", c_void_p),
        ("symbol_names", POINTER(c_char_p)),
        ("field_names", c_void_p),
        ("field_map_slices", c_void_p),
        ("field_map_entries", c_void_p),
        ("symbol_metadata", POINTER(TSSymbolMetadata)),
        ("public_symbol_map", c_void_p),
        ("alias_map", c_void_p),
        ("alias_sequences", c_void_p),
        ("lex_modes", POINTER(c_uint16)),
        ("lex_fn", c_void_p),
        ("keyword_lex_fn", c_void_p),
        ("keyword_capture_token", c_uint16),
        ("scanner_states", POINTER(c_bool)),
        ("scanner_symbols", POINTER(c_uint16)),
        ("create", CFUNCTYPE(c_void_p)),
        ("destroy", Action),
        ("scan", CFUNCTYPE(c_bool, c_void_p, c_void_p, c_void_p)),
        ("serialize", CFUNCTYPE(c_uint, c_void_p, c_void_p)),
        ("deserialize", CFUNCTYPE(None, c_void_p, c_char_p, c_uint)),
        ("primary_state_ids", c_void_p),
        ("name", c_char_p),
        ("reserved_words", c_void_p),
        ("max_reserved_word_set_size", c_uint16),
        ("supertype_count", c_uint32),
        ("supertype_symbols", c_void_p),
        ("supertype_map_slices", c_void_p),
        ("supertype_map_entries", c_void_p),
        ("version", c_uint8 * 3),
    )

    def size(self) -> int:
        """The bytes that this parser's ABI has."""
        ends = {13: TSLanguage.primary_state_ids.offset, 14: TSLanguage.name.offset}
        return ends.get(self.abi_version, sizeof(self))

    def scanner_mode(self, parse_state: int) -> int:
        """The row of `scanner_states` that a parse state uses; 0 if it asks no scanner."""
        fields = 3 if self.abi_version >= 15 else 2
        return int(self.lex_modes[fields * parse_state + 1])
