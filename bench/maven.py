"""Fetches jars."""

import os
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

PROGRAM = shutil.which("mvn")
TIMEOUT_SECONDS = 600
POM = """<project><modelVersion>4.0.0</modelVersion><groupId>a</groupId><artifactId>a</artifactId><version>1</version>
<build><plugins><plugin><artifactId>maven-dependency-plugin</artifactId>
<configuration><artifactItems>{}</artifactItems></configuration></plugin></plugins></build></project>"""


def fetch_jars(artifacts: Iterable[str], folder: Path) -> list[Path]:
    """Copies jars, named as `group:name:version[:classifier]`, into a new folder. Their dependencies are left out."""
    items = ""
    for artifact in artifacts:
        parts = zip(("groupId", "artifactId", "version", "classifier"), artifact.split(":"), strict=False)
        items += f"<artifactItem>{''.join(f'<{tag}>{text}</{tag}>' for tag, text in parts)}</artifactItem>"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "pom.xml").write_text(POM.format(items))
    # Maven runs on the system's Java, which has the system's certificates.
    environment = {name: value for name, value in os.environ.items() if name != "JAVA_HOME"} | {"PATH": os.defpath}
    command = [PROGRAM or "mvn", "-B", "-q", "dependency:copy", "-DoutputDirectory=."]
    subprocess.run(command, cwd=folder, env=environment, check=True, timeout=TIMEOUT_SECONDS)
    return sorted(folder.glob("*.jar"))
