#!/usr/bin/python3
"""Writes the reference of scenes and of the API from the proto files and their comments.

The first sentence of a file's opening comment is the heading of its section. The end of a field's comment,
from "Default:" or from a sentence that starts with "Required", goes into a column of its own.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2  # type: ignore[import]

ROOT = Path(__file__).resolve().parents[1]
COMMAND = "proto/reference.py"
PACKAGE = ".orrery.v1."

SCENE_OPENING = """\
# Scene reference

Every field of a scene. [Scenes](../scenes.md) has an example, the file formats and the limits.

A field's name is typed as it is here, or in camelCase. A type that is a link is an object with the fields
of that table, or `{}` if it needs none. An *optional* field tells 0 or false from being left out. The name
of a *oneof* is not typed: give just one of the fields that are marked under it.
"""

API_OPENING = """\
# API reference

Every call and message of the gRPC package `orrery.v1`, apart from [those of a scene](scene.md).
[Writing your own client](../own-client.md) has the rules of a session, and examples.

An *optional* field tells 0 or false from being absent. In JSON, a 64-bit integer comes as a string, bytes
are in base 64, and an enum's value is its name. Of a *oneof*, at most one of the marked fields is set.
"""

# A place in a file's descriptor, by the numbers of the fields in descriptor.proto.
Place = tuple[int, ...]
FILE_MESSAGES, FILE_ENUMS, FILE_SERVICES, FILE_SYNTAX = 4, 5, 6, 12
MEMBERS, NESTED_MESSAGES, NESTED_ENUMS, ONEOFS = 2, 3, 4, 8


@dataclass
class Definition:
    """A message, an enum or a service."""

    name: str  # within the package
    file: str
    descriptor: Any
    place: Place
    comments: dict[Place, str]  # of its whole file

    def comment(self, *within: int) -> str:
        return self.comments.get((*self.place, *within), "")

    @property
    def is_enum(self) -> bool:
        return isinstance(self.descriptor, descriptor_pb2.EnumDescriptorProto)

    @property
    def fields(self) -> Sequence[Any]:
        return [] if self.is_enum else list(self.descriptor.field)


@dataclass
class Api:
    types: dict[str, Definition] = field(default_factory=dict)  # by full name
    maps: dict[str, Any] = field(default_factory=dict)  # the key and the value of each entry type
    services: list[Definition] = field(default_factory=list)
    openings: dict[str, str] = field(default_factory=dict)  # the first comment of each file

    def add_file(self, file: Any) -> None:
        comments = {
            tuple(at.path): at.leading_comments + at.trailing_comments
            for at in file.source_code_info.location
        }
        self.openings[file.name] = comments[(FILE_SYNTAX,)]

        def add(scope: str, descriptors: Iterable[Any], place: Place) -> None:
            for index, descriptor in enumerate(descriptors):
                found = Definition(scope + descriptor.name, file.name, descriptor, (*place, index), comments)
                if not found.is_enum and descriptor.options.map_entry:
                    self.maps[PACKAGE + found.name] = descriptor.field
                    continue
                self.types[PACKAGE + found.name] = found
                if not found.is_enum:
                    add(found.name + ".", descriptor.nested_type, (*found.place, NESTED_MESSAGES))
                    add(found.name + ".", descriptor.enum_type, (*found.place, NESTED_ENUMS))

        add("", file.message_type, (FILE_MESSAGES,))
        add("", file.enum_type, (FILE_ENUMS,))
        for index, service in enumerate(file.service):
            self.services.append(
                Definition(service.name, file.name, service, (FILE_SERVICES, index), comments)
            )

    def type_of(self, member: Any) -> str:
        """The full name of a field's type, or of a map's values. Empty for a scalar."""
        value = self.maps[member.type_name][1] if member.type_name in self.maps else member
        return str(value.type_name)

    def children(self, name: str) -> list[str]:
        return [child for child in map(self.type_of, self.types[name].fields) if child in self.types]

    def reachable(self, roots: Iterable[str]) -> list[str]:
        """Nearest first."""
        found = list(dict.fromkeys(roots))
        for name in found:
            found += [child for child in dict.fromkeys(self.children(name)) if child not in found]
        return found

    def by_file(self, names: Sequence[str]) -> dict[str, list[str]]:
        """The files come in the order of `names`. In each, a type is followed by those that it holds."""
        files: dict[str, list[str]] = {self.types[name].file: [] for name in names}

        def neighbours(name: str) -> list[str]:
            file = self.types[name].file
            return [child for child in self.children(name) if self.types[child].file == file]

        def visit(name: str) -> None:
            listed = files[self.types[name].file]
            if name in names and name not in listed:
                listed.append(name)
                for child in neighbours(name):
                    visit(child)

        held = {child for name in names for child in neighbours(name) if child != name}
        for name in sorted(names, key=lambda name: (name in held, self.types[name].place)):
            visit(name)
        return files


def read_api(folder: Path) -> Api:
    protos = sorted(folder.glob("orrery/v1/*.proto"))
    with tempfile.NamedTemporaryFile() as out:
        subprocess.run(["protoc", "-I", folder, "--include_source_info", "-o", out.name, *protos], check=True)
        files = descriptor_pb2.FileDescriptorSet.FromString(Path(out.name).read_bytes()).file
    api = Api()
    for file in files:
        api.add_file(file)
    return api


def escape(comment: str) -> str:
    """One line of Markdown that reads as the comment does. Only `code` keeps a meaning."""
    parts = re.split(r"(`[^`]+`)", " ".join(comment.split()))
    special = r"[\\`*<>&~$]|(?<![^\W_])_|_(?![^\W_])|(?<=\])[(:]"
    parts[::2] = [re.sub(special, r"\\\g<0>", part) for part in parts[::2]]
    return re.sub(r"^(\d+(?=[.)](?: |$))|(?=[#+-]))", r"\1\\", "".join(parts))


def paragraphs(comment: str) -> Iterator[str]:
    """Indented lines keep their layout."""
    for block in re.split(r"\n\s*\n", comment):
        for is_indented, group in groupby(block.splitlines(), lambda line: line.startswith("   ")):
            lines = list(group)
            if is_indented:
                yield "\n".join(["```", *(line[3:] for line in lines), "```"])
            elif text := escape(" ".join(lines)):
                yield text


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"

    return "\n".join([line(head), "|---" * len(head) + "|", *map(line, rows)])


def meaning_and_default(comment: str) -> tuple[str, str]:
    text = " ".join(comment.split())
    found = re.search(r"(?:^|(?<=\. ))(?:Default: |(?=Required\b))", text)
    if not found:
        return escape(text), ""
    default = re.sub("^Required", "required", text[found.end() :]).removesuffix(".")
    return escape(text[: found.start()]), escape(default)


def anchor(heading: str) -> str:
    """As GitHub makes it."""
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


class Page:
    def __init__(self, api: Api, name: str, homes: dict[str, str]) -> None:
        """`homes` gives the page of every type, those nearest to Scene or to a call first."""
        self.api, self.name, self.homes = api, name, homes
        self.files = api.by_file([type_name for type_name, home in homes.items() if home == name])

    def text(self, opening: str) -> str:
        titles = [self.title_and_rest(file)[0] for file in self.files]
        blocks = [
            f"<!-- Written by {COMMAND}. Change the comments in the proto files, and run it again. -->",
            opening.strip(),
            "\n".join(f"- [{title}](#{anchor(title)})" for title in titles),
        ]
        for file in self.files:
            blocks += self.section(file)
        anchors = [anchor(block.lstrip("# ")) for block in blocks if block.startswith("##")]
        if twice := sorted({name for name in anchors if anchors.count(name) > 1}):
            sys.exit(f"{self.name}: several headings would have the anchor #{twice[0]}")
        return "\n\n".join(blocks) + "\n"

    def title_and_rest(self, file: str) -> tuple[str, str]:
        title, *rest = re.split(r"\.\s+", self.api.openings[file], maxsplit=1)
        if not title.strip():
            sys.exit(f"{file}: needs a comment above its syntax line, whose first sentence is its title")
        return escape(title), "".join(rest)

    def section(self, file: str) -> Iterator[str]:
        title, rest = self.title_and_rest(file)
        yield f"## {title}"
        yield from paragraphs(rest)
        yield f"Source: [{Path(file).name}](../../proto/{file})."
        for service in self.api.services:
            if service.file == file and self.name == "api.md":
                yield from self.service(service)
        for name in self.files[file]:
            yield from self.message_or_enum(name)

    def service(self, service: Definition) -> Iterator[str]:
        yield f"### {service.name}"
        yield from paragraphs(service.comment())
        rows = [
            [
                f"`{call.name}`",
                "stream of " * call.client_streaming + self.link(call.input_type),
                "stream of " * call.server_streaming + self.link(call.output_type),
                escape(service.comment(MEMBERS, index)),
            ]
            for index, call in enumerate(service.descriptor.method)
        ]
        yield table(["call", "takes", "gives", "what it does"], rows)

    def message_or_enum(self, name: str) -> Iterator[str]:
        definition = self.api.types[name]
        yield f"### {definition.name}"
        yield from paragraphs(definition.comment())
        if holders := [self.link(other) for other in self.homes if name in self.api.children(other)]:
            yield f"Part of {', '.join(holders)}."
        if definition.is_enum:
            values = [
                [f"`{value.name}`", str(value.number), escape(definition.comment(MEMBERS, index))]
                for index, value in enumerate(definition.descriptor.value)
            ]
            yield table(["value", "number", "meaning"], values)
        elif rows := list(self.rows(definition)):
            columns = 4 if any(row[3] for row in rows) else 3
            yield table(["field", "type", "meaning", "default"][:columns], [row[:columns] for row in rows])
        else:
            yield "It has no fields."

    def rows(self, message: Definition) -> Iterator[list[str]]:
        def oneof(entry: tuple[int, Any]) -> int | None:
            member = entry[1]
            is_choice = member.HasField("oneof_index") and not member.proto3_optional
            return int(member.oneof_index) if is_choice else None

        for choice, group in groupby(enumerate(message.fields), oneof):
            members = list(group)
            if choice is not None:
                comment = message.comment(ONEOFS, choice)
                kind = f"oneof {escape(message.descriptor.oneof_decl[choice].name)}"
                yield [f"*one of the next {len(members)}*", kind, *meaning_and_default(comment)]
            for index, member in members:
                name = f"`{member.name}`" if choice is None else f"· `{member.name}`"
                yield [name, self.type_text(member), *meaning_and_default(message.comment(MEMBERS, index))]

    def type_text(self, member: Any) -> str:
        if member.type_name in self.api.maps:
            key, value = map(self.type_text, self.api.maps[member.type_name])
            return f"map of {key} to {value}"
        scalar = member.Type.Name(member.type).removeprefix("TYPE_").lower()
        text: str = self.link(member.type_name) if member.type_name else scalar
        if member.label == member.LABEL_REPEATED:
            return f"list of {text}"
        return f"optional {text}" if member.proto3_optional else text

    def link(self, name: str) -> str:
        if name not in self.homes:
            return f"`{name.removeprefix('.')}`"
        page, short = self.homes[name], self.api.types[name].name
        return f"[{short}]({'' if page == self.name else page}#{anchor(short)})"


def make_pages(api: Api) -> dict[str, str]:
    """Each type is on one of them."""
    homes = dict.fromkeys(api.reachable([PACKAGE + "Scene"]), "scene.md")
    calls = [call for service in api.services for call in service.descriptor.method]
    exchanged = [name for call in calls for name in (call.input_type, call.output_type)]
    for name in [*api.reachable(exchanged), *api.types]:
        homes.setdefault(name, "api.md")
    openings = {"scene.md": SCENE_OPENING, "api.md": API_OPENING}
    return {name: Page(api, name, homes).text(opening) for name, opening in openings.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if a page is stale")
    parser.add_argument("--protos", type=Path, default=ROOT / "proto", help="the folder that holds orrery/v1")
    parser.add_argument("--out", type=Path, default=ROOT / "docs/reference", help="the folder of the pages")
    arguments = parser.parse_args()

    pages = {arguments.out / name: text for name, text in make_pages(read_api(arguments.protos)).items()}
    stale = [path for path, text in pages.items() if not path.exists() or path.read_bytes() != text.encode()]
    if arguments.check and stale:
        sys.exit("\n".join(f"{path} is stale: run {COMMAND}, or ./dev format" for path in stale))
    for path in stale:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pages[path].encode())


if __name__ == "__main__":
    main()
