import agents
import openai


async def prepare(url, instructions, tool):
    model = agents.OpenAIChatCompletionsModel("stub", openai.AsyncOpenAI(base_url=url, api_key="none"))
    agent = agents.Agent(name="bench", instructions=instructions, model=model, tools=[agents.function_tool(tool)])

    async def run(thread):
        session = agents.SQLiteSession(thread, "store")
        return (await agents.Runner.run(agent, "Go", session=session, max_turns=200)).final_output

    return run
