// The agents that have worked in a project, by the names that people know.
import { useApi } from "./api.js"

/** `choices` pairs each agent's name with its label, for a list. */
export function useAgents(project) {
  const { data } = useApi(project && "agents", { project })
  const labels = new Map((data?.agents ?? []).map(({ name, label }) => [name, label]))
  return { choices: [...labels], labelOf: (name) => labels.get(name) ?? name }
}
