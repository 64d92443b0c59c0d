// Who is looking, and what they may do. The server checks it all again: this only decides what is offered.
import { accessRevision, refreshAccess, useApi } from "./api.js"
import { createContext, useContext, useEffect } from "./dom.js"

/** The data dir's owner, and what a shared project's upstream server calls its own. */
export const [OWNER, OTHER_OWNER] = ["local", "server"]
const ASK_TEAM_SERVER_EVERY = 60_000
export const PermissionsContext = createContext()
export const usePermissions = () => useContext(PermissionsContext)

/** Null until `me` is known. It never waits for a team server. */
export function usePermissionsOf(me, projects, view) {
  const askAgainOn = accessRevision.use()
  const sharesAny = me?.is_owner && projects.some(({ home }) => home)
  const shared = useApi(sharesAny && "status", undefined, { follows: !view, askAgainOn }).data?.shared ?? []
  const [users, tokens] = ["users", "tokens"].map((path) =>
    useApi(me?.connected_to && path, undefined, { follows: view === "users", askAgainOn }),
  )
  // This server's stream does not hear of a change of role on the team server.
  useEffect(() => {
    const timer = me?.connected_to && setInterval(() => document.hidden || refreshAccess(), ASK_TEAM_SERVER_EVERY)
    return () => clearInterval(timer)
  }, [me?.connected_to])
  if (!me) return null
  const find = (id) => projects.find((project) => project.id === id)
  const sharing = (id) => shared.find(({ project }) => project === find(id)?.name)
  const mayWrite = (id) => me.role !== "reader" && find(id)?.may_write !== false && sharing(id)?.may_write !== false
  const isOthersSession = (memory) => memory.type === "session" && memory.session && memory.author !== me.name
  const ownsUpstream = (id) => me.is_owner && (!find(id)?.home || sharing(id)?.user === OWNER)
  const account = me.connected_to
    ? users.data &&
      tokens.data &&
      accountThere(users.data, tokens.data, shared.find(({ home }) => home === me.connected_to)?.user)
    : me
  return {
    me,
    projects,
    sharing,
    mayWrite,
    // Theirs on the server that keeps the users.
    account,
    accountError: users.error ?? tokens.error,
    isAdmin: account?.role === "admin",
    hasTeam: me.has_users || Boolean(me.connected_to),
    isShared: (id) => me.has_users || Boolean(find(id)?.home),
    mayChange: (memory) =>
      (me.is_owner && memory.scope === "personal") ||
      (mayWrite(memory.project) && (!isOthersSession(memory) || ownsUpstream(memory.project))),
  }
}

/** A team server shows a user only their own tokens, unless they are an admin. */
function accountThere({ users }, { tokens }, known) {
  const holders = new Set(tokens.map(({ user }) => user))
  const name = known ?? (holders.size === 1 ? tokens[0].user : "")
  return users.find((user) => user.name === name) ?? { name: "", role: "admin", teams: [] }
}
