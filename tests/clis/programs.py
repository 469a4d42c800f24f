"""How to run each coding CLI headless against the scripted model, and where it then leaves its logs."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field

from tests.clis.model import Use


@dataclass
class Program:
    package: str
    command: str
    """A shell command, which has $PROMPT, $URL, and a scenario's $FLAGS."""
    logs: str
    """A glob under the home folder. What comes before its first wildcard is left out of a fixture's name."""
    shell: Callable[[str], Use]
    flags: str = ""
    """What lets the agent run commands."""
    environment: dict = field(default_factory=dict)
    files: dict = field(default_factory=dict)
    """Settings, by their path under the home folder."""
    delegate: Callable[[str], list[Use]] | None = None
    guarded: str | None = None
    """Flags under which an edit is denied."""
    follow_up: str | None = None
    """Flags that take up the session $SESSION again."""
    streams: bool = True
    """Its standard output is a trace too."""


def code_mode(command):
    return Use(
        "exec", f"const r = await tools.exec_command({json.dumps({'cmd': command})});\ntext(r.output);"
    )


def shell_named(tool):
    return lambda command: Use(tool, {"command": command, "description": "Run it"})


def task_named(tool, agent, **more):
    return lambda prompt: [
        Use(tool, {"description": "Look", "prompt": prompt, "subagent_type": agent, **more})
    ]


CODEX_SETTINGS = """
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false
[model_providers.scripted]
name = "scripted"
base_url = "$URL/v1"
request_max_retries = 0
stream_max_retries = 0
"""
GEMINI_SETTINGS = {
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
}
NO_PROXY = dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"), "")
"""For a CLI that would send even its requests for loopback through the proxy."""

PROGRAMS = {
    "claude-code": Program(
        "@anthropic-ai/claude-code",
        'claude -p "$PROMPT" --output-format stream-json --verbose --permission-mode default $FLAGS',
        ".claude/projects/*/**/*.json*",
        shell_named("Bash"),
        "--allowedTools Bash",
        {
            "ANTHROPIC_BASE_URL": "$URL",
            "ANTHROPIC_API_KEY": "scripted",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_MAX_RETRIES": "1",
            "DISABLE_AUTOUPDATER": "1",
        },
        delegate=task_named("Agent", "general-purpose", run_in_background=False),
        guarded="",
        follow_up="--continue",
    ),
    "codex": Program(
        "@openai/codex",
        'codex exec --json --skip-git-repo-check $FLAGS "$PROMPT"',
        ".codex/sessions/**/*.jsonl",
        code_mode,
        "--sandbox workspace-write",
        files={".codex/config.toml": CODEX_SETTINGS},
        delegate=lambda prompt: [
            Use(
                "spawn_agent", {"task_name": "look", "message": prompt, "fork_turns": "none"}, "collaboration"
            ),
            Use("wait_agent", {}, "collaboration"),
        ],
        guarded="--sandbox read-only",
        follow_up="fork $SESSION",
    ),
    "gemini-cli": Program(
        "@google/gemini-cli",
        'gemini -p "$PROMPT" -m gemini-2.5-pro -o stream-json $FLAGS',
        ".gemini/tmp/*/chats/**/*.json*",
        shell_named("run_shell_command"),
        "--yolo",
        {
            "GOOGLE_GEMINI_BASE_URL": "$URL",
            "GEMINI_API_KEY": "scripted",
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
        },
        {
            ".gemini/settings.json": GEMINI_SETTINGS
            | {"security": {"auth": {"selectedType": "gemini-api-key"}}}
        },
        lambda prompt: [Use("invoke_agent", {"agent_name": "generalist", "prompt": prompt})],
        follow_up="--resume latest",
    ),
    "qwen-code": Program(
        "@qwen-code/qwen-code",
        'qwen -p "$PROMPT" --auth-type openai -o stream-json $FLAGS',
        ".qwen/projects/*/**/*.json*",
        shell_named("run_shell_command"),
        "--yolo",
        {"OPENAI_BASE_URL": "$URL/v1", "OPENAI_API_KEY": "scripted", "OPENAI_MODEL": "scripted"} | NO_PROXY,
        {".qwen/settings.json": GEMINI_SETTINGS | {"memory": {"enableManagedAutoMemory": False}}},
        task_named("agent", "general-purpose", run_in_background=False),
        guarded="--approval-mode default",
    ),
    "opencode": Program(
        "opencode-ai",
        'opencode run --format json -m local/scripted "$PROMPT"; mkdir ~/export'
        " && opencode export $(opencode session list | grep -o '^ses_[^ ]*') > ~/export/session.json",
        "export/*.json",
        shell_named("bash"),
        environment={
            f"OPENCODE_DISABLE_{what}": "1"
            for what in ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "SHARE")
        },
        files={
            ".config/opencode/opencode.json": {
                "provider": {
                    "local": {
                        "npm": "@ai-sdk/openai-compatible",
                        "options": {"baseURL": "$URL/v1"},
                        "models": {"scripted": {}},
                    }
                }
            }
        },
        delegate=task_named("task", "general"),
    ),
    "copilot-cli": Program(
        "@github/copilot",
        'copilot -p "$PROMPT" --output-format json $FLAGS',
        ".copilot/session-state/*/events.jsonl",
        shell_named("bash"),
        "--allow-all-tools",
        {
            "COPILOT_PROVIDER_BASE_URL": "$URL/v1",
            "COPILOT_MODEL": "scripted",
            "COPILOT_OFFLINE": "true",
            "COPILOT_AUTO_UPDATE": "false",
        },
        delegate=lambda prompt: [
            Use("task", {"description": "Look", "prompt": prompt, "agent_type": "task", "name": "look"})
        ],
        guarded="",
    ),
    "pi": Program(
        "@earendil-works/pi-coding-agent",
        'pi --mode json --provider local --model scripted -p "$PROMPT"',
        ".pi/agent/sessions/*/*.jsonl",
        lambda command: Use("bash", {"command": command}),
        environment={"PI_OFFLINE": "1", "PI_TELEMETRY": "0"},
        files={
            ".pi/agent/models.json": {
                "providers": {
                    "local": {
                        "baseUrl": "$URL/v1",
                        "api": "openai-completions",
                        "apiKey": "scripted",
                        "models": [{"id": "scripted"}],
                    }
                }
            }
        },
    ),
    "cline": Program(
        "cline",
        'cline auth -p openai-compatible -k scripted -m scripted -b "$URL/v1" >&2'
        ' && cline --json $FLAGS "$PROMPT"',
        ".cline/data/sessions/*/*.json",
        lambda command: Use("run_commands", {"commands": [command]}),
        "--act --auto-approve true",
        {"CLINE_NO_AUTO_UPDATE": "1", "CLINE_TELEMETRY_DISABLED": "1", "CLINE_SESSION_BACKEND_MODE": "local"},
        {".cline/data/settings/global-settings.json": {"telemetryOptOut": True, "autoUpdateEnabled": False}},
        guarded="--auto-approve false",
        streams=False,
    ),
}
