"""TOML's real parser, each time with one thing wrong. `--parser` takes them as MODULE:FUNCTION."""

import ctypes

from tsgbnf.learn.abi import TSLanguage
from tsgbnf.verify.parsers import find_language

_copy = TSLanguage()


def _with(**fields):
    real = TSLanguage.from_address(find_language("tree_sitter_toml"))
    ctypes.memmove(ctypes.byref(_copy), ctypes.byref(real), real.size())
    for name, value in fields.items():
        setattr(_copy, name, value)
    return ctypes.addressof(_copy)


def _from_libc(name):
    return ctypes.cast(getattr(ctypes.CDLL(None), name), type(_copy.scan))


def hanging():
    return _with(scan=_from_libc("pause"))


def crashing():
    return _with(scan=_from_libc("abort"))


def ancient():
    return _with(abi_version=9)
