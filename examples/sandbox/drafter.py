"""A scripted stand-in for a language model: `rootstep fix runs --model "command:python drafter.py"`."""

import json
import sys

CHECK = {
    "name": "delete-only-expired",
    "says": "Only a snapshot that the catalogue calls expired is deleted",
    "tool": "delete_snapshot",
    "require": "calls.exists(c, c.tool == 'find_expired' && c.ok && c.text.contains(args.snapshot_id))",
}

sys.stdin.read()
change = "Copy a snapshot's id from the catalogue's answer. Never type it from memory."
print(json.dumps({"belongs": "prompt", "change": change, "checks": [CHECK]}))
