"""Reads a provider's files as clusterctl does."""

import re
from pathlib import Path
from typing import Any

import yaml


def objects(file: Path, variables: dict[str, str]) -> list[dict[str, Any]]:
    """Fills in ${NAME} and ${NAME:=default}. A variable with neither a value nor a default is an error."""

    def value(match: re.Match[str]) -> str:
        name, default = match.groups()
        return variables[name] if default is None else variables.get(name, default)

    text = re.sub(r"\$\{(\w+)(?::=([^}]*))?\}", value, file.read_text())
    return [item for item in yaml.safe_load_all(text) if item]
