#!/usr/bin/env python3
"""A Plimsoll provider in Python's standard library.

    python3 provider.py --port 8080
    plimsoll serve --insecure --provider http --provider-address http://127.0.0.1:8080 --provider-insecure

Its machines live in memory. To drive a real cloud, replace the class Cloud.
"""

import argparse
import hmac
import json
import ssl
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

GROUPS = {
    "small": {"minSize": 0, "maxSize": 10, "hourlyPrice": 0.2, "cpu": "4", "memory": "16Gi"},
    "large": {"minSize": 0, "maxSize": 5, "hourlyPrice": 0.9, "cpu": "16", "memory": "64Gi"},
    # Plimsoll chooses what each machine of this group is. Leave all that is about offerings out if you have no such group.
    "any": {"minSize": 0, "maxSize": 10, "offerings": {
        "m2": {"hourlyPrice": 0.15, "cpu": "2", "memory": "8Gi"},
        "m8": {"hourlyPrice": 0.5, "cpu": "8", "memory": "32Gi"},
    }},
}


class Cloud:
    """Stands in for a cloud that creates, lists and deletes machines."""

    BOOT_SECONDS = 0.5

    def __init__(self):
        self.machines = {}
        self.tags = {}

    def create(self, group, **tags):
        # The ID must be the spec.providerID of the Node that the machine registers.
        machine = f"example://{uuid.uuid4().hex[:12]}"
        self.machines[machine] = (group, time.monotonic())
        self.tags[machine] = tags

    def list(self, group):
        """Returns whether each machine of the group has booted, by ID."""
        return {
            machine: time.monotonic() - created > self.BOOT_SECONDS
            for machine, (owner, created) in self.machines.items()
            if owner == group
        }

    def delete(self, machine):
        del self.machines[machine], self.tags[machine]


class Refusal(Exception):
    """An answer that promises that nothing changed."""

    def __init__(self, status, code, message):
        super().__init__(message)
        self.status, self.body = status, {"code": code, "message": message}


cloud = Cloud()
# A call that timed out may still be running when its repeat arrives.
lock = threading.Lock()


def find_group(request):
    name = request.get("groupId")
    if name not in GROUPS:
        raise Refusal(404, "not_found", f"no group {name!r}")
    return name, GROUPS[name]


def describe_node(kind, labels):
    template = {"labels": labels}
    if "cpu" in kind:
        template["allocatable"] = {"cpu": kind["cpu"], "memory": kind["memory"], "pods": "110"}
    return {"hourlyPrice": kind.get("hourlyPrice"), "template": template}


def describe(name, group):
    machines = cloud.list(name)
    return {
        "id": name,
        "minSize": group["minSize"],
        "maxSize": group["maxSize"],
        "targetSize": len(machines),
        **describe_node(group, {"example.com/group": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}),
        "offerings": [
            {"id": offering, **describe_node(kind, {"node.kubernetes.io/instance-type": offering})}
            for offering, kind in group.get("offerings", {}).items()
        ],
        "instances": [
            {
                "id": machine,
                "state": "INSTANCE_STATE_RUNNING" if booted else "INSTANCE_STATE_CREATING",
                "offeringId": cloud.tags[machine].get("offering"),
            }
            for machine, booted in machines.items()
        ],
    }


def list_node_groups(_request):
    return {"groups": [describe(name, group) for name, group in GROUPS.items()]}


def scale_node_group(request):
    name, group = find_group(request)
    size, target = len(cloud.list(name)), request.get("targetSize")
    if not isinstance(target, int) or not group["minSize"] <= target <= group["maxSize"]:
        raise Refusal(400, "out_of_range", f"targetSize {target!r} is outside the bounds of {name!r}")
    if "launches" in request:
        return launch(name, group, request)
    if target > size and "offerings" in group:
        raise Refusal(400, "failed_precondition", f"{name!r} grows only by launches")
    if target < size:
        raise Refusal(400, "failed_precondition", "machines go by DeleteNode, which names them")
    for _ in range(target - size):
        cloud.create(name)
    return {}


def launch(name, group, request):
    machines, request_id = cloud.list(name), request.get("requestId")
    carried_out = request_id and any(cloud.tags[machine].get("request") == request_id for machine in machines)
    if carried_out or len(machines) == request["targetSize"]:
        return {}
    wanted = []
    for kind in request["launches"]:
        known = [offering for offering in kind["offeringIds"] if offering in group.get("offerings", {})]
        if not known:
            raise Refusal(400, "failed_precondition", f"{name!r} has none of {kind['offeringIds']}")
        wanted += [known[0]] * kind["count"]
    if len(machines) + len(wanted) != request["targetSize"]:
        raise Refusal(409, "aborted", f"the target of {name!r} is {len(machines)}")
    for offering in wanted:
        cloud.create(name, offering=offering, request=request_id)
    return {}


def delete_node(request):
    name, group = find_group(request)
    machine, machines = request.get("instanceId"), cloud.list(name)
    if machine in machines:
        if machines[machine] and len(machines) <= group["minSize"]:
            raise Refusal(400, "failed_precondition", f"{name!r} is at its minimum")
        cloud.delete(machine)
    elif any(machine in cloud.list(other) for other in GROUPS):
        raise Refusal(400, "failed_precondition", f"{machine!r} belongs to another group")
    return {}


CALLS = {
    "/plimsoll.v1.AutoscalerService/ListNodeGroups": list_node_groups,
    "/plimsoll.v1.AutoscalerService/ScaleNodeGroup": scale_node_group,
    "/plimsoll.v1.AutoscalerService/DeleteNode": delete_node,
}


class Handler(BaseHTTPRequestHandler):
    token = None
    timeout = 30

    def do_POST(self):
        try:
            call, request = self.read_call()
            with lock:
                status, reply = 200, call(request)
        except Refusal as refusal:
            status, reply = refusal.status, refusal.body
        except Exception as error:  # The cloud may have acted, so promise nothing.
            status, reply = 500, {"code": "internal", "message": repr(error)}
        body = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def read_call(self):
        body = self.rfile.read(min(abs(int(self.headers.get("Content-Length", 0))), 65536))
        given = self.headers.get("Authorization", "").encode()
        if self.token is not None and not hmac.compare_digest(given, b"Bearer " + self.token):
            raise Refusal(401, "unauthenticated", "wrong or missing token")
        if self.path not in CALLS:
            raise Refusal(501, "unimplemented", f"no call {self.path!r}")
        try:
            return CALLS[self.path], dict(json.loads(body))
        except (ValueError, TypeError) as error:
            raise Refusal(400, "invalid_argument", f"the body is not a JSON object: {error}") from error

    def log_request(self, code="-", size="-"):
        if code != 200:
            super().log_request(code, size)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8080)
    parser.add_argument("--tls-cert", help="serve HTTPS with this PEM certificate")
    parser.add_argument("--tls-key", help="the certificate's key")
    parser.add_argument("--token-file", type=Path, help="require the bearer token in this file")
    args = parser.parse_args()

    Handler.token = args.token_file.read_bytes().strip() if args.token_file else None
    server = ThreadingHTTPServer((args.host, args.port), Handler)
    if args.tls_cert:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(args.tls_cert, args.tls_key)
        # Shaking hands in each connection's own thread keeps a silent client from blocking the others.
        server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    print(f"Listening on {args.host}:{server.server_port}", flush=True)
    try:
        server.serve_forever()
    except KeyboardInterrupt:
        pass


if __name__ == "__main__":
    main()
