// Afterword's plugin. `afterword setup` writes this file, and `afterword uninstall` removes it.
import { spawn } from "node:child_process"

const [HOOK, AGENT] = ["HOOK_LAUNCHER", "AGENT_NAME"]

// Resolves with what the hook printed. The hook keeps its own deadline, and no failure may reach the agent.
const runHook = (event, payload, env = process.env) =>
  new Promise((resolve) => {
    let printed = ""
    const input = JSON.stringify(payload)
    const hook = spawn(HOOK, [AGENT, event], { stdio: ["pipe", "pipe", "ignore"], timeout: 15000, env })
    hook.on("error", () => resolve(""))
    hook.on("close", () => resolve(printed))
    hook.stdout.setEncoding("utf8").on("data", (chunk) => (printed += chunk))
    hook.stdin.on("error", () => {}).end(input)
  }).catch(() => "")

// One at a time, so that events keep their order. The stamp tells a repeat from a second delivery.
let last = Promise.resolve("")
const send = (event, payload) => {
  const stamp = new Date().toISOString()
  return (last = last.then(() => runHook(event, { stamp, ...payload })))
}

const harmless = (handler) => (event, context) => handler(event, context).catch(() => {})
const joined = (...texts) => texts.filter(Boolean).join("\n")
const spoken = ({ content }) =>
  typeof content === "string" ? content : joined(...content.map((part) => part.type === "text" && part.text))
