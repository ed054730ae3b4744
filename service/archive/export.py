"""Writing an archive from one view of the store."""

from collections.abc import Collection, Iterator
from importlib.metadata import version

import safetensors.numpy

from service.archive import manifest
from service.archive.file_names import folder_names
from service.archive.manifest import ExampleLine, Manifest, OverruledLine, TaskEntry
from service.archive.watches import stored_alignments, stored_watches
from service.archive.zip_stream import ZipStream
from service.errors import RefusedError
from service.pictures.formats import identify
from service.store.records import Example, TaskRecord
from service.store.view import View


def export(view: View, tasks: Collection[str], now: float) -> Iterator[bytes]:
    """The zip of these tasks and their watches, a picture at a time."""
    records = [record for record in view.tasks() if record.name in tasks]
    folders = folder_names(record.name for record in records)
    stream = ZipStream()
    # Frames that regions are cut from, by digest, and the one file that holds each.
    frames: dict[str, str] = {}
    entries = []
    for record in records:
        writer = _TaskWriter(view, record, folders[record.name], stream, frames)
        yield from writer.pictures()
        yield from writer.lists(now)
        entries.append(writer.entry)
    watches = [watch for watch in stored_watches(view) if watch.tasks & folders.keys()]
    alignments = {}
    for source, alignment in stored_alignments(view, watches).items():
        alignments[source] = f"{source}.alignment.json"
        yield stream.add_lines(alignments[source], [alignment], now)
    whole = Manifest(
        application="elmcam",
        format=manifest.FORMAT,
        release=version("elmcam"),
        time=now,
        tasks=entries,
        watches=watches,
        alignments=alignments,
    )
    yield stream.add_lines(manifest.FILE_NAME, [whole.model_dump_json(indent=2)], now)
    yield stream.end()


class _TaskWriter:
    def __init__(
        self, view: View, record: TaskRecord, folder: str, stream: ZipStream, frames: dict[str, str]
    ) -> None:
        self._view = view
        self._task = record.name
        self._folder = folder
        self._stream = stream
        self._frames = frames
        counts = view.label_counts(record.name)
        self._labels = folder_names(counts)
        self._wholes: dict[str, str] = {}
        self.entry = TaskEntry(
            task=record.name,
            recipe=record.recipe,
            sensitivity=record.sensitivity,
            options=record.options,
            labels=counts,
            revision=record.revision,
            # What was chosen with other devices' examples does not hold without them.
            settings=record.settings if counts == view.learned_counts(record.name) else None,
            chosen_at=record.chosen_at,
            examples=f"{folder}.examples.jsonl",
        )

    def pictures(self) -> Iterator[bytes]:
        for example in self._examples():
            if self._file(example) is None:
                data = self._view.picture(example.picture)
                file = f"{self._folder}/{self._inner(example)}{_suffix(data)}"
                self._frames.setdefault(example.picture, file)
                if example.region is None:
                    self._wholes[self._inner(example)] = file
                yield self._stream.add(file, data, example.time)

    def lists(self, now: float) -> Iterator[bytes]:
        yield self._stream.add_lines(self.entry.examples, map(self._line, self._examples()), now)
        if next(self._view.overruled(self._task), None):
            self.entry.overruled = f"{self._folder}.overruled.jsonl"
            lines = (
                OverruledLine.model_construct(id=example_id, label=label).model_dump_json()
                for example_id, label in self._view.overruled(self._task)
            )
            yield self._stream.add_lines(self.entry.overruled, lines, now)
        if arrays := self._view.fitted(self._task):
            self.entry.fitted = f"{self._folder}.fitted.safetensors"
            yield self._stream.add(self.entry.fitted, safetensors.numpy.save(arrays), now)

    def _examples(self) -> Iterator[Example]:
        after = 0
        while page := self._view.search(self._task, after=after, limit=500):
            yield from page
            after = page[-1].number

    def _inner(self, example: Example) -> str:
        return f"{self._labels[example.label]}/{example.picture}"

    def _file(self, example: Example) -> str | None:
        """A whole picture always lies in its own label's folder, and a frame wherever it is."""
        if example.region is None:
            return self._wholes.get(self._inner(example))
        return self._frames.get(example.picture)

    def _line(self, example: Example) -> str:
        return ExampleLine.model_construct(
            file=str(self._file(example)),
            label=example.label,
            id=example.id,
            region=example.region,
            group=example.group,
            origin=example.origin,
            time=example.time,
            confirmed=example.confirmed or None,
        ).model_dump_json(exclude_none=True)


def _suffix(data: bytes) -> str:
    try:
        return f".{identify(data).extension}"
    except RefusedError:
        # A picture that the disk has damaged must not cost the user the rest.
        return ""
