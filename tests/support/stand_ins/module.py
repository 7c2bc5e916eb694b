#!/usr/bin/python
# WANT_JSON
"""Stands in for every module. A host is a JSON file with its pending steps, and a step's module takes it off."""

import json
import os
import sys
import time
from pathlib import Path

FILE = Path(os.environ["STAND_IN_HOST"])


def note(**event):
    with open(FILE.parent / "calls.jsonl", "a", encoding="utf-8") as log:
        log.write(json.dumps({"host": FILE.stem, **event}) + "\n")


def save(host):
    draft = FILE.with_suffix(".new")
    draft.write_text(json.dumps(host))
    draft.replace(FILE)


def answer(host, module, args, check_mode):
    if module == "_claim":
        return {"rival": host["rival"]} if args["state"] == "taken" and host["rival"] else {}
    if module == "cpu_split_info":
        steps = host["survey"]["steps"]
        if not steps and "soaked" in host["survey"]:  # What goes wrong after the proof.
            later = {**host["survey"]}
            later.update(later.pop("soaked"))
            save({**host, "survey": later})
        return {**host["survey"], "steps": [step for step in steps if step["stage"] == "packages"] or steps}
    if args.get("state") == "absent" and check_mode:
        return {"steps": host["undo"], "previous": host["previous"], "host": host["survey"]["host"], "stamp": "seen"}
    if host["answers"]:
        result = host["answers"].pop(0)
        save(host)
        return result
    if module == "kubelet_reserved":
        time.sleep(0.1)  # Long enough for two restarts to overlap, were they allowed to.
    if host["fails"] == module:
        return {"failed": True, "msg": "The kubelet did not come back."}
    if module == "kubelet_reserved" and host["survey"]["host"]["kubelet"]:
        host["survey"]["host"]["kubelet"]["healthy"] = True
    steps = host["undo"] if args.get("state") == "absent" else host["survey"]["steps"]
    if not host["stubborn"]:
        steps.remove(next(step for step in steps if step["module"].endswith(module)))
    host["survey"].update(host["survey"].pop("later", {}))  # What a step changes besides.
    save(host)
    return {"changed": True}


def main():
    given = json.loads(Path(sys.argv[1]).read_text())
    module = given["_ansible_module_name"].rpartition(".")[2]
    args = {name: value for name, value in given.items() if not name.startswith("_ansible")}
    start = time.monotonic()
    host = json.loads(FILE.read_text())
    result = host["survey"] if module == "cpu_usage_info" else answer(host, module, args, given["_ansible_check_mode"])
    note(
        module=module,
        args=args,
        writes=not given["_ansible_check_mode"] and module != "_claim",
        become=os.environ["STAND_IN_BECOME"] == "True",
        run=os.environ.get("CORESPLIT_RUN"),
        start=start,
        end=time.monotonic(),
    )
    print(json.dumps(result))


if __name__ == "__main__":
    main()
