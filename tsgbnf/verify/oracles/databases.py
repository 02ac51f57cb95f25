"""Syntax oracles for PostgreSQL and MySQL. The one argument names the database."""

import contextlib
import getpass
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

Judge = Callable[[str], str | None]

_QUOTED = r"""'(\\.|[^'\\])*'|"(\\.|[^"\\])*"|`[^`]*`|/\*.*?\*/|(\#|--(?=\s))[^\n]*"""
_DELIMITER = re.compile(r"^[ \t]*delimiter[ \t]+(\S+)", re.IGNORECASE | re.MULTILINE)
_PARSE_ERRORS = (1064, 1149, 1248)  # the last is a derived table with no alias


def postgres_fault(text: str) -> str | None:
    import pglast.parser

    try:
        pglast.parser.parse_sql_json(text)
    except pglast.parser.ParseError as error:
        return str(error.args[0])
    return "a NUL ends the text early" if "\0" in text else None


def _split(text: str, delimiter: str) -> Iterator[str]:
    start = 0
    for found in re.finditer(f"{_QUOTED}|(?P<end>{re.escape(delimiter)})", text, re.DOTALL):
        if found["end"]:
            yield text[start : found.start()]
            start = found.end()
    yield text[start:]


def _script_fault(script: str, fault: Judge) -> str | None:
    """Statements are cut as by the client, but one that ends too early, as a trigger's body does
    at its first `;`, takes in the next piece."""
    parts = [";", *_DELIMITER.split(script)]
    for delimiter, text in zip(parts[::2], parts[1::2], strict=True):
        pending, message = "", None
        for piece in _split(text, delimiter):
            message = fault(pending + piece)
            if message and (delimiter != ";" or not message.startswith("near '' ")):
                return message
            pending = f"{pending}{piece};" if message else ""
        if message:
            return message
    return None


@contextlib.contextmanager
def mysql(scratch: Path) -> Iterator[Judge]:
    """A server of its own, with no port, prepares each statement and runs none."""
    import pymysql

    def fault(statement: str) -> str | None:
        try:
            cursor.execute("SET @text = %s", [statement])
            cursor.execute("PREPARE judged FROM @text")
        except pymysql.MySQLError as error:
            if not connection.open:
                raise
            if error.args[0] in _PARSE_ERRORS:
                return str(error.args[1]).partition("right syntax to use ")[2] or str(error.args[1])
        return None

    # In the caller's scratch folder, which is removed even if this process is killed.
    with tempfile.TemporaryDirectory(dir=scratch) as data:
        socket = Path(data, "socket")
        command = ["mysqld", "--no-defaults", f"--user={getpass.getuser()}", f"--datadir={data}"]
        subprocess.run([*command, "--initialize-insecure"], check=True, stdout=sys.stderr)
        private = ["--skip-networking", "--mysqlx=OFF", f"--socket={socket}", "--skip-log-bin"]
        server = subprocess.Popen([*command, *private], stdin=subprocess.DEVNULL, stdout=sys.stderr)
        try:
            while not socket.exists() and server.poll() is None:  # the caller has a deadline
                time.sleep(0.1)
            connection = pymysql.connect(unix_socket=str(socket), user="root", database="sys")
            cursor = connection.cursor()
            yield lambda script: _script_fault(script, fault)
        finally:
            server.kill()
            server.wait()


def main() -> None:
    judge = None
    with contextlib.ExitStack() as stack:
        for line in sys.stdin:
            path = Path(line.rstrip("\n"))
            if judge is None:
                is_mysql = sys.argv[1] == "mysql"
                judge = stack.enter_context(mysql(path.parent)) if is_mysql else postgres_fault
            message = judge(path.read_bytes().decode())
            print(ascii(message)[1:-1] if message else "ok", flush=True)


if __name__ == "__main__":
    main()
