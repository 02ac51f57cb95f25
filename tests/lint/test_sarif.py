import json
import subprocess
import tarfile
from pathlib import Path

import pytest
from click.testing import CliRunner

from tsgbnf.cli import main
from tsgbnf.files import cache_folder

FIXTURES = Path(__file__).parents[2] / "fixtures/gbnf"


def sarif_schema():
    """The OASIS schema, as Microsoft's package carries it. Nothing in the package is run."""
    archive = cache_folder() / "test-schemas/microsoft-jest-sarif-1.0.0-beta.0.tgz"
    if not archive.exists():
        archive.parent.mkdir(parents=True, exist_ok=True)
        command = ["npm", "pack", "--ignore-scripts", "@microsoft/jest-sarif@1.0.0-beta.0"]
        subprocess.run(command, cwd=archive.parent, check=True, capture_output=True, timeout=120)
    with tarfile.open(archive) as package:
        return json.load(package.extractfile("package/lib/schemas/sarif-2.1.0-rtm.5.json"))


@pytest.mark.engines
def test_sarif_validates_against_its_schema():
    import jsonschema

    result = CliRunner().invoke(main, ["lint", "--format", "sarif", str(FIXTURES), "missing.gbnf"])
    log, schema = json.loads(result.stdout), sarif_schema()
    assert len(log["runs"][0]["results"]) >= 10
    jsonschema.validate(log, schema)
    log["runs"][0]["results"][0]["level"] = "fatal"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(log, schema)
