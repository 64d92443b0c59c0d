export default (amp) => {
  const started = new Set()
  const on = (name, handler) => amp.on(name, harmless(handler))
  const folder = () =>
    amp.system?.workspaceRoot ? amp.helpers.filePathFromURI(amp.system.workspaceRoot) : process.cwd()
  const tell = (event, thread, fields) => send(event, { cwd: folder(), session: thread.id, ...fields })

  // Not at session.start: that cannot add context, and also fires when a person only looks at a thread.
  on("agent.start", async ({ thread, message }) => {
    const brief = started.has(thread.id) ? "" : await tell("sessionStart", thread, { text: "startup" })
    started.add(thread.id)
    const content = joined(brief, await tell("prompt", thread, { text: message }))
    return content ? { message: { content, display: false } } : {}
  })
  on("tool.result", async ({ thread, toolUseID, tool, input, output, error, status }) => {
    const fields = { id: toolUseID, tool, args: input, output, error, exit: output?.exitCode }
    if (status !== "cancelled") await tell("tool", thread, { ...fields, failed: status === "error" })
  })
  on("agent.end", async ({ thread, status, messages }) => {
    const said = messages.findLast((message) => message.role === "assistant")
    if (status === "cancelled") await tell("interrupt", thread, {})
    else await tell("reply", thread, { text: said && spoken(said) })
  })
}
