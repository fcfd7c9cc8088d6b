"""As much of W&B's server as its client needs to send runs, on loopback. It keeps what it is sent."""

import gzip
import json
import re
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class WandbServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.runs, self.views, self.artifacts = {}, {}, []
        self.history, self.deleted = defaultdict(list), set()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def delete_all(self):
        self.deleted |= self.runs.keys()
        self.runs.clear(), self.history.clear(), self.views.clear()

    def answer(self, operation, given):
        project = {"id": "p", "name": "tests", "entity": {"id": "e", "name": "team"}}
        viewer = {"id": "u", "entity": "team", "username": "user", "flags": "{}", "teams": {"edges": []}}
        match operation:
            case "UpsertBucket":
                name = given["name"] or given["id"]
                self.runs[name] = self.runs.get(name, {}) | {k: v for k, v in given.items() if v}
                bucket = {"id": name, "name": name, "project": project}
                return {"upsertBucket": {"bucket": bucket, "inserted": True}}
            case "RunResumeStatus":
                return {"model": project | {"bucket": self._resumed(given["name"])}}
            case "CreateRunFiles":
                files = [{"name": name, "uploadUrl": f"{self.url}/upload"} for name in given["files"]]
                return {"createRunFiles": {"runID": given["run"], "uploadHeaders": [], "files": files}}
            case "CreateArtifact":
                self.artifacts.append(given["input"]["artifactCollectionName"])
                stored = {"id": "a", "state": "COMMITTED", "artifactSequence": {"latestArtifact": None}}
                return {"createArtifact": {"artifact": stored}}
            case "UpsertView2":
                view = given | {"id": given["name"]}
                self.views[view["id"]] = view
                return {"upsertView": {"view": view}}
            case "View":
                return {"project": {"allViews": {"edges": [{"node": view} for view in self.views.values()]}}}
        return {"viewer": viewer, "project": project | {"artifact": None}}

    def _resumed(self, name):
        if not (history := self.history.get(name)):
            return None
        return {
            **{"id": name, "name": name, "summaryMetrics": "{}", "config": "{}", "wandbConfig": '{"t": 1}'},
            **{"historyLineCount": len(history), "historyTail": json.dumps([json.dumps(history[-1])])},
            **{"logLineCount": 0, "eventsLineCount": 0, "eventsTail": "[]"},
        }


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = json.loads(gzip.decompress(content) if content[:2] == b"\x1f\x8b" else content)
        if self.path.endswith("/file_stream"):
            lines = (body.get("files") or {}).get("wandb-history.jsonl", {}).get("content", [])
            self.server.history[self.path.split("/")[-2]] += map(json.loads, lines)
            return self._send({})
        operation = re.search(r"(?:query|mutation)\s+(\w*)|$", body["query"])[1]
        if operation == "UpsertBucket" and (name := body["variables"]["name"]) in self.server.deleted:
            message = f"run {name} was previously created and deleted; try a new run id"
            return self._send({"errors": [{"message": message}]}, 409)
        self._send({"data": self.server.answer(operation, body.get("variables") or {})})

    def do_PUT(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self._send({})

    def _send(self, answer, status=200):
        content = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)
