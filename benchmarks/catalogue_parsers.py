"""Languages' own parsers, for the syntax that a profile adds and tree-sitter refuses."""

import configparser
import shutil
import subprocess

import dockerfile
import graphql

from tsgbnf.errors import TsgbnfError

# Suppressed, the reader checks the syntax but looks up no package and evaluates nothing.
LISP_READER = "(let ((*read-suppress* t)) (loop until (eq :end (read *standard-input* nil :end))))"


def run(package, *command, text=""):
    if not shutil.which(command[0]):
        raise TsgbnfError(f"there is no `{command[0]}` to judge with", remedy=f"install {package}")
    return subprocess.run(command, input=text.encode(), capture_output=True, timeout=60)


def does_not_raise(parse, error):
    def takes(text):
        try:
            parse(text)
        except error:
            return False
        return True

    return takes


def graphviz_takes(text):
    done = run("Graphviz", "nop", text=text)
    return bool(done.stdout) and b"Error" not in done.stderr


def sbcl_takes(text):
    flags = ("--non-interactive", "--no-sysinit", "--no-userinit", "--eval", LISP_READER)
    return not run("SBCL", "sbcl", *flags, text=text).returncode


def perl_takes(text):
    """Perl refuses code in a pattern that it reads at run time."""
    return not run("Perl", "perl", "-0777", "-ne", "qr/$_/", text=text).returncode


def read_ini(text):
    configparser.RawConfigParser(strict=False).read_string(f"[first]\n{text}")


OWN_PARSERS = {
    "commonlisp": sbcl_takes,
    "dockerfile": does_not_raise(dockerfile.parse_string, dockerfile.GoParseError),
    "dot": graphviz_takes,
    "graphql": does_not_raise(graphql.parse, graphql.GraphQLError),
    "ini": does_not_raise(read_ini, configparser.Error),
    "regex": perl_takes,
}
