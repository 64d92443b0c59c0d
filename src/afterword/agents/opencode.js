// Afterword's plugin for OpenCode. `afterword setup` writes this file, and `afterword uninstall` removes it.
import { spawn } from "node:child_process"

const HOOK = "HOOK_LAUNCHER"

// Resolves with what the hook printed. The hook keeps its own deadline, and no failure may reach OpenCode.
const runHook = (event, payload) =>
  new Promise((resolve) => {
    let printed = ""
    const hook = spawn(HOOK, ["opencode", event], { stdio: ["pipe", "pipe", "ignore"], timeout: 15000 })
    hook.on("error", () => resolve(""))
    hook.on("close", () => resolve(printed))
    hook.stdout.setEncoding("utf8").on("data", (chunk) => (printed += chunk))
    hook.stdin.on("error", () => {}).end(JSON.stringify(payload))
  }).catch(() => "")

const harmless = (handler) => (input, output) => handler(input, output).catch(() => {})

export const Afterword = async ({ directory }) => {
  const created = new Set()
  const parents = new Map()
  const briefs = new Map()
  const summaries = new Set()
  let last = Promise.resolve("")

  // One at a time, so that events keep their order. A subagent's events belong to its parent.
  const send = (event, sessionID, fields) => {
    let session = sessionID
    while (parents.has(session)) session = parents.get(session)
    const subagent = session === sessionID ? "" : sessionID
    return (last = last.then(() => runHook(event, { cwd: directory, session, subagent, ...fields })))
  }
  const start = async (sessionID, source) => briefs.set(sessionID, await send("sessionStart", sessionID, { text: source }))

  const onPart = async (part) => {
    if (part.type === "text" && part.time?.end && !part.synthetic && !summaries.has(part.messageID)) {
      await send("reply", part.sessionID, { id: part.id, text: part.text })
    } else if (part.type === "tool" && part.state.status === "error") {
      const { input, error } = part.state
      await send("tool", part.sessionID, { id: part.callID, tool: part.tool, args: input, error })
    }
  }

  return {
    "chat.message": harmless(async ({ sessionID }, { message, parts }) => {
      if (!parents.has(sessionID) && !briefs.has(sessionID)) {
        await start(sessionID, created.has(sessionID) ? "startup" : "resume")
      }
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic).map((part) => part.text)
      const added = await send("prompt", sessionID, { id: message.id, text: typed.join("\n") })
      if (added) briefs.set(sessionID, `${briefs.get(sessionID) ?? ""}\n${added}`.trim())
    }),
    "experimental.chat.system.transform": harmless(async ({ sessionID }, { system }) => {
      await last
      if (briefs.get(sessionID)) system.push(briefs.get(sessionID))
    }),
    "tool.execute.after": harmless(async ({ sessionID, callID, tool, args }, result) => {
      const output = result.output ?? result.content
      const hint = await send("tool", sessionID, { id: callID, tool, args, output, exit: result.metadata?.exit })
      if (hint && typeof result.output === "string") result.output += `\n\n${hint}`
    }),
    event: harmless(async ({ event: { id, type, properties } }) => {
      if (type === "session.created") {
        created.add(properties.info.id)
        if (properties.info.parentID) parents.set(properties.info.id, properties.info.parentID)
      } else if (type === "message.updated" && properties.info.summary === true) {
        summaries.add(properties.info.id)
      } else if (type === "message.part.updated") {
        await onPart(properties.part)
      } else if (type === "session.compacted") {
        send("compaction", properties.sessionID, { id })
        if (!parents.has(properties.sessionID)) await start(properties.sessionID, "compact")
      }
    }),
    dispose: harmless(async () => {
      await Promise.all([last, ...[...briefs.keys()].map((sessionID) => send("sessionEnd", sessionID, {}))])
    }),
  }
}
