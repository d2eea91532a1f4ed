"""What the views share in writing: lines and JSON."""

from collections.abc import Iterable
from typing import BinaryIO

import msgspec


def write_lines(lines: Iterable[str], file: BinaryIO) -> None:
    file.writelines(f"{line}\n".encode() for line in lines)


def write_json(value: object, file: BinaryIO) -> None:
    file.write(msgspec.json.format(msgspec.json.encode(value)) + b"\n")
