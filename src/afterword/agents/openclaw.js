const folders = new Map()
// The calls that left a command running, by its session.
const running = new Map()

export default {
  id: "afterword",
  name: "Afterword",
  register(api) {
    const on = (name, handler) => api.on(name, harmless(handler))
    // Only a turn's start names the folder.
    const tell = async (event, { sessionId }, fields) =>
      folders.has(sessionId) ? send(event, { cwd: folders.get(sessionId), session: sessionId, ...fields }) : ""

    on("before_prompt_build", async ({ prompt, currentUserMessage }, context) => {
      const { sessionId, workspaceDir, trigger = "user", runId } = context
      // Heartbeats and scheduled jobs are nobody's work.
      if (trigger !== "user") return void folders.delete(sessionId)
      const isNew = !folders.has(sessionId)
      folders.set(sessionId, workspaceDir)
      const brief = isNew ? await tell("sessionStart", context, { id: sessionId, text: "startup" }) : ""
      const hints = await tell("prompt", context, { id: runId, text: currentUserMessage ?? prompt })
      if (brief || hints) return { prependContext: joined(brief, hints) }
    })
    on("after_tool_call", async ({ toolCallId, toolName, params, result, error }, context) => {
      if (toolName === "tool_call") return // The tool that it called is reported too.
      const { exitCode: exit, status, sessionId } = result?.details ?? {}
      if (toolName === "exec" && status === "running") running.set(sessionId, { id: toolCallId, args: params })
      const started = toolName === "process" ? running.get(params?.sessionId) : undefined
      if (Number.isInteger(exit) && started) running.delete(params.sessionId)
      await tell("tool", context, { id: toolCallId, tool: toolName, args: params, output: result, error, exit, started })
    })
    on("agent_end", async ({ messages }, context) => {
      const said = messages.findLast((message) => message.role === "assistant")
      await tell("reply", context, { text: said && spoken(said) })
    })
    on("after_compaction", async (_, context) => void (await tell("compaction", context, {})))
    on("session_end", async (event) => {
      await tell("sessionEnd", event, {})
      folders.delete(event.sessionId)
    })
  },
}
