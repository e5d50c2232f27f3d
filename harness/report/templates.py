"""What the tuning report and the papers' report share."""

import base64
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined


def svg_url(image: bytes) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(image).decode()


def templates_in(folder: Path, **options: Any) -> Environment:
    """They may include report.css."""
    return Environment(
        loader=FileSystemLoader([folder, Path(__file__).parent]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        **options,
    )
