"""The meta-tools, as model makers' SDKs turn them into function declarations."""

import asyncio

from agents.mcp import MCPServerStdio, MCPUtil
from google.genai import _mcp_utils
from google.genai.types import Type


def test_google_and_openai_take_the_tool_list(sb):
    command, *args = sb.argv("stdio")

    async def list_tools():
        server = MCPServerStdio(
            {"command": command, "args": args, "env": sb.env}, client_session_timeout_seconds=90
        )
        async with server:
            return server, await server.list_tools()

    server, tools = asyncio.run(list_tools())
    assert [each.meta for each in tools] == [{"anthropic/alwaysLoad": True}] * 4

    declared = {
        each.function_declarations[0].name: each.function_declarations[0]
        for each in _mcp_utils.mcp_to_gemini_tools(tools)
    }
    assert declared["find_tools"].parameters.properties["steps"].items.type == Type.STRING
    for name in "invoke", "invoke_read":
        # Its OBJECT can hold no member that is not declared, so a model needs the string.
        assert Type.STRING in [form.type for form in declared[name].parameters.properties["args"].any_of]

    for strict in False, True:
        functions = {each.name: MCPUtil.to_function_tool(each, server, strict) for each in tools}
        forms = functions["invoke"].params_json_schema["properties"]["args"]["anyOf"]
        assert forms[0]["additionalProperties"] is not False
