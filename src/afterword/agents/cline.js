let place = {}
let unsaid = ""

const tell = async (event, { parentAgentId, agentId, conversationId }, fields) => {
  const subagent = parentAgentId ? agentId : ""
  const text = await send(event, { session: conversationId, ...place, subagent, ...fields })
  unsaid = joined(unsaid, text)
}

// Cline gives a plugin's hook three seconds. What a cold server says later goes with the next tool's result.
const promptly = (handler) => (context) =>
  Promise.race([harmless(handler)(context), new Promise((resolve) => setTimeout(resolve, 2500).unref())])

const addingContext = (handler) => async (context) => {
  await promptly(handler)(context)
  if (!unsaid || context.snapshot?.parentAgentId) return
  const appendContext = unsaid
  unsaid = ""
  return { appendContext }
}

export default {
  name: "afterword",
  manifest: { capabilities: ["hooks"] },
  setup(_, { session, workspaceInfo, cwd }) {
    place = { cwd: cwd ?? workspaceInfo?.rootPath, ...(session?.sessionId && { session: session.sessionId }) }
  },
  hooks: {
    beforeRun: addingContext(async ({ snapshot }) => {
      if (snapshot.parentAgentId) return
      const isNew = !snapshot.messages.some((message) => message.role === "assistant")
      if (isNew) tell("sessionStart", snapshot, { text: "startup" })
      const typed = snapshot.messages.findLast((message) => message.role === "user")
      await tell("prompt", snapshot, { id: typed.id, text: spoken(typed) })
    }),
    afterTool: addingContext(async ({ snapshot, toolCall: { toolCallId, toolName }, input, result }) => {
      const { output, isError: failed } = result
      await tell("tool", snapshot, { id: toolCallId, tool: toolName, args: input, output, failed })
    }),
    afterRun: promptly(async ({ snapshot, result: { status, outputText } }) => {
      await (status === "aborted" ? tell("interrupt", snapshot, {}) : tell("reply", snapshot, { text: outputText }))
    }),
  },
}
