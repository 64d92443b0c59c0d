// The plugin for OpenCode 2, which by default runs in a background service that all sessions share.
const IN_SERVICE = process.argv.includes("--service")
const SESSION_VARIABLES = ["AFTERWORD_CAPTURE", "AFTERWORD_BRIEF", "AFTERWORD_ROLE", "AFTERWORD_ROLE_MODE"]
// The service does not say when a person leaves a session. After this long, a prompt counts as resuming it.
const RESUME_AFTER_MS = 30 * 60 * 1000

// Returns a function that gives the variables which the person set for a session, as the service's own may be another's.
// OpenCode shows them only to a hook that runs before a command. So this asks for a comment, and cancels it there.
const variablesReader = async (ctx) => {
  if (!IN_SERVICE) return async () => ({})
  const waiting = new Map()
  await ctx.shell.hook("create.before", ({ command, env }) => {
    if (!waiting.has(command)) return
    waiting.get(command)(Object.fromEntries(SESSION_VARIABLES.map((name) => [name, env[name]])))
    throw new Error("Afterword has read the session's variables. There is nothing to run.")
  })
  const ask = async (sessionID, command) => {
    const shell = (await ctx.tool.list()).find((tool) => tool.id === "shell")
    const call = { sessionID, agent: "build", messageID: "msg_afterword", id: "afterword" }
    await shell.execute({ command }, { ...call, signal: new AbortController().signal, progress: async () => {} })
  }
  return (sessionID) => {
    const command = `# afterword ${crypto.randomUUID()}`
    return new Promise((resolve) => {
      waiting.set(command, resolve)
      // If they cannot be read, the person may have switched capture off.
      const giveUp = () => resolve({ AFTERWORD_CAPTURE: "off" })
      ask(sessionID, command).then(giveUp, giveUp)
      setTimeout(giveUp, 15000).unref()
    }).finally(() => waiting.delete(command))
  }
}

const setup = async (ctx) => {
  if (!ctx.session?.hook) return // OpenCode 1 calls this too, with less to offer.
  const directory = ctx.location.directory
  const readVariables = await variablesReader(ctx)
  const variables = new Map()
  const sessions = trackSessions(directory, (sessionID) => ({ ...process.env, ...variables.get(sessionID) }))
  const { parents, briefs, tell } = sessions
  const lastRequest = new Map()
  const inbox = new Map()
  const calls = new Map()
  const backgroundCalls = new Map()

  // Hooks and events come by two ways. This handles them one at a time.
  let work = Promise.resolve()
  const inOrder = (handler) => (event) => (work = work.then(() => handler(event)).catch(() => {}))

  const meet = async (sessionID) => {
    if (variables.has(sessions.rootOf(sessionID))) return
    const { parentID } = await ctx.session.get({ sessionID })
    if (!parentID) return variables.set(sessionID, await readVariables(sessionID))
    parents.set(sessionID, parentID)
    await meet(parentID)
  }
  // The person may have come back to the session later, or from a terminal with other variables.
  const noticeReturn = async (sessionID) => {
    if (parents.has(sessionID)) return
    const current = await readVariables(sessionID)
    const hasChanged = JSON.stringify(current) !== JSON.stringify(variables.get(sessionID))
    const wasAway = IN_SERVICE && Date.now() - lastRequest.get(sessionID) > RESUME_AFTER_MS
    if (hasChanged || wasAway) briefs.delete(sessionID)
    variables.set(sessionID, current)
  }

  // A message counts once the model is given it. Until then, the person can cancel it.
  const deliver = async (sessionID, id) => {
    const { type, payload } = inbox.get(id) ?? {}
    inbox.delete(id)
    if (type === "user") {
      if (!parents.has(sessionID) && !briefs.has(sessionID)) {
        const { time, tokens, fork } = await ctx.session.get({ sessionID })
        await sessions.start(sessionID, time.idle || tokens.input || fork ? "resume" : "startup")
      }
      await sessions.prompt(sessionID, id, payload.text)
    } else if (backgroundCalls.has(payload?.metadata?.shellID)) {
      const call = backgroundCalls.get(payload.metadata.shellID)
      backgroundCalls.delete(payload.metadata.shellID)
      await sessions.tellAndKeepHint("tool", sessionID, { ...call, notice: payload })
    }
  }

  const onResult = async (event) => {
    const { sessionID, id, tool, input: args, result } = event
    // The calls that `execute` makes come here too, with its id. Its own result lists them.
    if (event.status !== "completed" || (calls.get(id)?.tool === "execute" && tool !== "execute")) return
    await meet(sessionID)
    const { exit, signal, timeout, status, answers, toolCalls, shellID } = result.metadata ?? {}
    if (status === "running" && shellID) backgroundCalls.set(shellID, { id, tool, args })
    const content = typeof result.content === "string" ? [{ type: "text", text: result.content }] : result.content
    const output = content?.filter((part) => part.type === "text")
    const details = { exit, signal, timeout, status, answers, toolCalls, failed: result.metadata?.error === true }
    const hint = await tell("tool", sessionID, { id, tool, args, output, ...details })
    if (hint && content?.length) event.result = { ...result, content: [...content, { type: "text", text: hint }] }
  }

  const handlers = {
    "session.inbox.enqueued": ({ inboxID, item }) => item.type === "synthetic" && inbox.set(inboxID, item),
    "session.inbox.cancelled": ({ inboxID }) => inbox.delete(inboxID),
    "session.inbox.delivered": ({ sessionID, inboxID }) => deliver(sessionID, inboxID),
    "session.text.ended": ({ sessionID, assistantMessageID, ordinal, text }) =>
      tell("reply", sessionID, { id: `${assistantMessageID}/${ordinal}`, text }),
    "session.tool.input.started": ({ id, name }) => calls.set(id, { id, tool: name }),
    "session.tool.called": ({ id, input }) => calls.set(id, { ...calls.get(id), args: input }),
    "session.tool.success": ({ id }) => calls.delete(id),
    "session.tool.failed": async ({ sessionID, id, error, metadata }) => {
      await sessions.tellAndKeepHint("tool", sessionID, { ...calls.get(id), error, toolCalls: metadata?.toolCalls })
      calls.delete(id)
    },
    "session.shell.ended": async ({ sessionID, shell, output }) => {
      await noticeReturn(sessionID)
      await tell("tool", sessionID, { shell, output })
    },
    // As the id, each takes that of the message which OpenCode stores for the event.
    "session.execution.failed": ({ sessionID, error }, id) => tell("error", sessionID, { id, error }),
    "session.execution.interrupted": ({ sessionID, reason }, id) => reason === "user" && tell("interrupt", sessionID, { id }),
    "session.compaction.ended": async ({ sessionID, text }, id) => {
      tell("compaction", sessionID, { id })
      await tell("summary", sessionID, { id, text })
      if (!parents.has(sessionID)) await sessions.start(sessionID, "compact")
    },
    "session.revert.staged": ({ sessionID, revert }) => sessions.setUndo(sessionID, revert),
    "session.revert.cleared": ({ sessionID }) => sessions.setUndo(sessionID, undefined),
    "session.revert.committed": ({ sessionID }) => sessions.commitUndo(sessionID),
  }
  const onEvent = async ({ id, type, location, data }) => {
    // Each folder has a plugin of its own, and all of them get every event.
    const isOurs = location ? location.directory === directory : variables.has(sessions.rootOf(data.sessionID))
    if (!isOurs) return
    await meet(data.sessionID)
    await handlers[type](data, id.replace("evt_", "msg_"))
  }

  const onPrompt = async ({ sessionID, messageID, prompt }) => {
    await meet(sessionID)
    await noticeReturn(sessionID)
    inbox.set(messageID, { type: "user", payload: { text: prompt.text } })
  }
  const onRequest = async ({ sessionID, system, messages }) => {
    // The event that tells of a delivery may still be on its way.
    for (const { id } of messages) if (inbox.has(id)) await deliver(sessionID, id)
    lastRequest.set(sessionID, Date.now())
    if (briefs.get(sessionID)) system.push({ type: "text", text: briefs.get(sessionID) })
  }
  // The MCP server has the service's variables. For a session with others, it would save or show what it must not.
  const refuseForeignServer = async ({ sessionID, tool }) => {
    if (!IN_SERVICE || !tool.startsWith("afterword_")) return
    await inOrder(meet)(sessionID)
    const own = variables.get(sessions.rootOf(sessionID)) ?? { AFTERWORD_CAPTURE: "off" }
    const differs = (name) => name !== "AFTERWORD_BRIEF" && (own[name] ?? "") !== (process.env[name] ?? "")
    const name = SESSION_VARIABLES.find(differs)
    if (!name) return
    throw new Error(
      `Nothing was done: this session's ${name} is not that of OpenCode's background service, which runs Afterword's tools. ` +
        "Use the `afterword` command in the shell instead. The user can avoid this with `opencode --standalone`.",
    )
  }
  await ctx.tool.hook("execute.before", refuseForeignServer)
  await ctx.session.hook("prompt", inOrder(onPrompt))
  await ctx.session.hook("context", inOrder(onRequest))
  await ctx.tool.hook("execute.after", inOrder(onResult))
  const stop = new AbortController()
  const listen = async () => {
    for await (const event of ctx.event.subscribe({ signal: stop.signal })) {
      if (handlers[event.type]) inOrder(onEvent)(event)
    }
  }
  listen().catch(() => {})

  return async () => {
    await work
    stop.abort()
    // The service stops long after its sessions have, and an end at that time would make them look recent.
    if (!IN_SERVICE) sessions.end()
    await sessions.allTold()
  }
}

export default { id: "afterword", server: Afterword, setup }
