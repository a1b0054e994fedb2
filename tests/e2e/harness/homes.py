"""A home folder with every host's file, as people save them: comments, CRLF, a BOM and tabs."""

import json
import os
from pathlib import Path

MOVING_VARIABLES = (
    "CLAUDE_CONFIG_DIR",
    "CLINE_MCP_SETTINGS_PATH",
    "CODEX_HOME",
    "COPILOT_HOME",
    "GEMINI_CLI_HOME",
)

FILES = {
    "claude-code": ".claude.json",
    "claude-desktop": ".config/Claude/claude_desktop_config.json",
    "cursor": ".cursor/mcp.json",
    "vscode": ".config/Code/User/mcp.json",
    "copilot": ".copilot/mcp-config.json",
    "windsurf": ".codeium/windsurf/mcp_config.json",
    "gemini": ".gemini/settings.json",
    "codex": ".codex/config.toml",
    "zed": ".config/zed/settings.json",
    "opencode": ".config/opencode/opencode.jsonc",
    "goose": ".config/goose/config.yaml",
    "cline": ".cline/data/settings/cline_mcp_settings.json",
}

# COMMAND and ARGS stand for a server that works. Each file also has one that does not, and the word "keep".
TEXTS = {
    "claude-code": """{
  "numStartups": 41,
  "tipsHistory": {"keep": 1.50, "é": 12345678901234567890},
  "mcpServers": {
    "notes": {"type": "stdio", "command": COMMAND, "args": ARGS, "env": {}},
    "broken": {"type": "stdio", "command": "no-such-program"}
  }
}""",
    "claude-desktop": '{"mcpServers":{"broken":{"command":"no-such-program"},'
    '"My Notes":{"command":COMMAND,"args":ARGS}},"keep":true}',
    "cursor": """\ufeff{\r
    "mcpServers": {\r
        // keep: added in May\r
        "notes": {\r
            "command": COMMAND,\r
            "args": ARGS\r
        },\r
        "broken": { "command": "no-such-program" }\r
    }\r
}\r
""",
    "vscode": """{
\t"inputs": [{"type": "promptString", "id": "key", "password": true}], /* keep */
\t"servers": {
\t\t"broken": {"command": "no-such-program", "env": {"KEY": "${input:key}"}},
\t\t"notes": {"type": "stdio", "command": COMMAND, "args": ARGS,},
\t},
}
""",
    "copilot": """{
  "mcpServers": {
    "notes": {"type": "local", "command": COMMAND, "args": ARGS, "tools": ["*"]},
    "broken": {"type": "local", "command": "no-such-program", "args": ["keep"], "tools": ["*"]}
  }
}
""",
    "windsurf": """{
  "mcpServers": {
    "broken": {"command": "keep", "disabled": true},
    "notes": {"command": COMMAND, "args": ARGS}
  }
}
""",
    "gemini": """{
  // keep the theme
  "ui": {"theme": "Dracula"},
  "security": {"auth": {"selectedType": "gemini-api-key"}},
  "mcpServers": {
    "notes": {"command": COMMAND, "args": ARGS, "timeout": 900000},
    "broken": {"command": "no-such-program"}
  }
}
""",
    "codex": """model = "o3" # keep

[mcp_servers.notes]
command = COMMAND
# inside the entry
args = ARGS
tool_timeout_sec = 120

# keep this one too
[mcp_servers."broken"]
command = 'no-such-program'

[projects."/home/me/code"]
trust_level = "trusted"

[mcp_servers.notes.env]
""",
    "zed": """// Zed settings
//
// keep
{
  "vim_mode": true,
  "context_servers": {
    "an-extension": {"settings": {}},
    "notes": {"command": COMMAND, "args": ARGS, "env": {}},
    "broken": {"command": "no-such-program", "args": []},
  },
}
""",
    "opencode": """{
  "$schema": "https://opencode.ai/config.json", // keep
  "mcp": {
    "notes": {"type": "local", "command": ARGV, "enabled": true},
    "broken": {"type": "local", "command": ["no-such-program"]}
  }
}
""",
    "goose": """GOOSE_PROVIDER: ollama  # keep
extensions:
  developer:
    enabled: true
    type: builtin
  notes:
    name: notes
    type: stdio
    enabled: true
    cmd: COMMAND
    args: ARGS
    envs: {}
    timeout: 300
  # keep this one too
  broken:
    type: stdio
    cmd: no-such-program
GOOSE_MODEL: qwen
""",
    "cline": """{
  "mcpServers": {
    "notes": {"transport": {"type": "stdio", "command": COMMAND, "args": ARGS}, "disabled": false},
    "broken": {"command": "no-such-program", "args": ["keep"], "autoApprove": []}
  }
}
""",
}


def move_home(env, home):
    """Points `env` at another home folder, but for the cache that holds the model."""
    env.setdefault("XDG_CACHE_HOME", os.path.expanduser("~/.cache"))
    for name in MOVING_VARIABLES:
        env.pop(name, None)
    env.update(HOME=str(home), XDG_CONFIG_HOME=str(home / ".config"))
    return home


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
    return path


def furnish(home, server):
    """Gives every host the entry `server`."""
    words = {
        "COMMAND": server["command"],
        "ARGS": server["args"],
        "ARGV": [server["command"], *server["args"]],
    }
    for host, text in TEXTS.items():
        for word, value in words.items():
            text = text.replace(word, json.dumps(value))
        put(home / FILES[host], text)


def snapshot(folder):
    return {
        str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()
    }
