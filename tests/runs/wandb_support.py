"""Reads what the real W&B client writes offline, and stands in for its server on the loopback address."""

import gzip
import json
import struct
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from wandb.proto.wandb_internal_pb2 import Record

_BLOCK, _HEADER = 32768, 7


def _records(path):
    """A LevelDB log after a header: each piece has a checksum, a length and a kind."""
    data, at, pieces = path.read_bytes(), _HEADER, b""
    while at + _HEADER <= len(data):
        if _BLOCK - at % _BLOCK < _HEADER:
            at += _BLOCK - at % _BLOCK
            continue
        _, length, kind = struct.unpack_from("<IHB", data, at)
        pieces, at = pieces + data[at + _HEADER : at + _HEADER + length], at + _HEADER + length
        if kind in (1, 4):  # Whole, or last
            yield Record.FromString(pieces)
            pieces = b""


def _values(items):
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}


def sessions(folder):
    """Each time that the run in `folder` was opened, oldest first."""
    found = []
    for path in sorted(folder.glob("wandb/*run-*/*.wandb"), key=lambda path: path.stat().st_mtime_ns):
        records = list(_records(path))
        of = {kind: [getattr(each, kind) for each in records if each.HasField(kind)] for kind in _KINDS}
        found.append(
            SimpleNamespace(
                path=path,
                records=records,
                run=of["run"][0],
                config=_values(of["run"][0].config.update),
                history=[_values(each.item) for each in of["history"]],
                summary=_values(item for each in of["summary"] for item in each.update),
                artifacts=of["artifact"],
                exit_code=of["exit"][0].exit_code,
            )
        )
    return found


_KINDS = ("run", "history", "summary", "artifact", "exit")


class _Server(ThreadingHTTPServer):
    """Keeps one run's files by line, as W&B does, and hands out one sweep's `commands`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.runs, self.files, self.sweep, self.commands = [], {}, None, []

    def lines(self, name):
        return [json.loads(line) for line in self.files.get(f"wandb-{name}", [])]

    def stream(self, body):
        for name, chunk in body.get("files", {}).items():
            self.files.setdefault(name, [])[chunk["offset"] :] = chunk["content"]
        return {}

    def answer(self, query, variables):
        project = {"id": "1", "name": "shapes", "entity": {"id": "1", "name": "me"}}
        if "upsertBucket" in query:
            self.runs.append(variables)
            bucket = {"id": "1", "name": variables.get("name"), "project": project}
            return {"upsertBucket": {"bucket": bucket, "inserted": True}}
        if "historyTail" in query:
            history = self.files.get("wandb-history.jsonl", [])
            bucket = {
                "id": "1",
                "name": variables["name"],
                "historyLineCount": len(history),
                "historyTail": json.dumps(history[-1:]),
                "summaryMetrics": self.files.get("wandb-summary.json", ["{}"])[-1],
                **{"config": "{}", "eventsTail": "[]", "eventsLineCount": 0, "logLineCount": 0},
                "wandbConfig": '{"t": 1}',
            }
            return {"model": project | {"bucket": bucket if self.runs else None}}
        if "upsertSweep" in query:
            self.sweep = variables["config"]
            return {
                "upsertSweep": {
                    "sweep": {"name": "sweep1", "project": project},
                    "configValidationWarnings": [],
                }
            }
        if "createAgent" in query:
            return {"createAgent": {"agent": {"id": "1"}}}
        if "agentHeartbeat" in query:
            commands, self.commands = self.commands, []
            return {"agentHeartbeat": {"agent": {"id": "1"}, "commands": json.dumps(commands)}}
        if "sweep(" in query:
            return {"project": {"sweep": {"id": "1", "config": self.sweep, "runs": {"edges": []}}}}
        if "createRunFiles" in query:
            files = [{"name": name, "uploadUrl": f"{self.url}/upload"} for name in variables["files"]]
            return {"createRunFiles": {"runID": "1", "uploadHeaders": [], "files": files}}
        if "query ArtifactType" in query:
            return {"project": None}
        if "createArtifact(" in query:  # As if it had these files already
            return {"createArtifact": {"artifact": {"id": "1", "state": "COMMITTED", "artifactSequence": {}}}}
        if "viewer" in query:
            viewer = {"id": "1", "entity": "me", "username": "me", "flags": '{"code_saving_enabled": true}'}
            return {"viewer": viewer | {"teams": {"edges": []}}}
        return {}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = gzip.decompress(body) if self.headers.get("Content-Encoding") == "gzip" else body
        answer = {}
        if self.path.endswith("/graphql"):
            request = json.loads(body)
            answer = {"data": self.server.answer(request["query"], request.get("variables"))}
        elif self.path.endswith("/file_stream"):
            answer = self.server.stream(json.loads(body))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_PUT = do_POST

    def log_message(self, *_):
        pass


@contextmanager
def stand_in():
    with _Server() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()
