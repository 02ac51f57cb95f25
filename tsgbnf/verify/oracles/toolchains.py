"""Starts the oracles whose parser is a library inside a compiler's installation."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent


def installed(program: str) -> Path:
    if found := shutil.which(program):
        return Path(found).resolve()
    sys.exit(f"Error: {program} is not on the PATH")


def kotlin() -> None:
    home = installed("kotlinc").parents[1]
    # Kotlin's own archive, Homebrew's layout, and conda-forge's.
    for folder in ("lib", "libexec/lib", "libexec/kotlin/lib"):
        if (jar := home / folder / "kotlin-compiler.jar").is_file():
            flags = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xss16m", "-cp", str(jar))
            os.execv(installed("java"), ("java", *flags, str(HERE / "KotlinSyntax.java")))
    sys.exit(f"Error: there is no kotlin-compiler.jar under {home}")


def newest(folder: Path) -> Path:
    versions = list(folder.glob("[0-9]*"))
    if not versions:
        sys.exit(f"Error: {folder} is missing, so this is not a .NET SDK")
    return max(versions, key=lambda path: [int(n) for n in path.name.split("-")[0].split(".")])


def c_sharp() -> None:
    """Build with the SDK's compiler alone, since a project would need to restore packages."""
    dotnet = installed("dotnet")
    roslyn = newest(dotnet.parent / "sdk") / "Roslyn" / "bincore"
    libraries = [
        *newest(dotnet.parent / "packs" / "Microsoft.NETCore.App.Ref").glob("ref/*/*.dll"),
        roslyn / "Microsoft.CodeAnalysis.dll",
        roslyn / "Microsoft.CodeAnalysis.CSharp.dll",
    ]
    os.environ.update(DOTNET_SYSTEM_GLOBALIZATION_INVARIANT="1", DOTNET_EnableDiagnostics="0")
    run = (str(dotnet), "exec", "--runtimeconfig", f"{roslyn}/csc.runtimeconfig.json")
    with tempfile.TemporaryDirectory(prefix="tsgbnf-") as scratch:
        program = Path(scratch, "Syntax.dll")
        flags = ("-nologo", f"-out:{program}", *(f"-r:{library}" for library in libraries))
        build = (*run, f"{roslyn}/csc.dll", *flags, f"{HERE}/Syntax.cs")
        if subprocess.run(build, stdin=subprocess.DEVNULL, stdout=sys.stderr).returncode:
            sys.exit("Error: the oracle does not build; it needs the .NET SDK 10 or later")
        judge = subprocess.Popen((*run, program, roslyn), stdout=subprocess.PIPE, text=True)
        assert judge.stdout
        # Once it is loaded its folder can go: an oracle is ended by a signal, with no clean-up.
        judge.stdout.readline()
    for verdict in judge.stdout:
        print(verdict, end="", flush=True)


if __name__ == "__main__":
    {"c-sharp": c_sharp, "kotlin": kotlin}[sys.argv[1]]()
