// Where the graph's nodes stand, and which of them get a label. All is in pixels, so text has one size on any screen.
import { clip } from "../words.js"

const TICKS = 150
const MOST_LABELS = 45
const FEW_NODES = 16
const MARGIN = 30
const CHARACTER_WIDTH = 7
const LINE_HEIGHT = 15
// From a node's centre down to its label's baseline.
const LABEL_OFFSET = 23

/** Gives each node an `x` and a `y` around the centre, and in `near` its neighbours with how they are linked. */
export function laidOut(graph, { width, height }) {
  const nodes = graph.nodes.map((node) => ({ ...node, near: new Map() }))
  const links = graph.links.map((link) => ({ ...link }))
  const springs = d3.forceLink(links).id(({ id }) => id)
  d3.forceSimulation(nodes)
    .force("links", springs.distance(60))
    .force("apart", d3.forceManyBody().strength(-170))
    .force("x", d3.forceX().strength(0.08))
    .force("y", d3.forceY().strength(0.1))
    .stop()
    .tick(TICKS)
  fit(nodes, "x", width * 0.9 - 2 * MARGIN)
  fit(nodes, "y", height - 2 * MARGIN)
  for (const { source, target, type } of links) {
    source.near.set(target, type.replace("-", " "))
    target.near.set(source, type === "names" ? "named by" : `← ${type.replace("-", " ")}`)
  }
  return { nodes, links }
}

function fit(nodes, axis, room) {
  const places = nodes.map((node) => node[axis])
  const [low, high] = [Math.min(...places), Math.max(...places)]
  const scale = Math.min(room / (high - low), 2)
  for (const node of nodes) node[axis] = (node[axis] - (low + high) / 2) * scale
}

const caption = (node) => clip(node.is_memory ? node.label.replaceAll("`", "") : node.label.split("/").pop(), 22)

/** Labels for the nodes, in their order, as far as each covers no other and no node. `place` gives a node's [x, y]. */
export function labelsOf(nodes, place, { width, height }) {
  const points = nodes.map(place)
  const labels = []
  for (const [at, [nodeX, nodeY]] of points.entries()) {
    if (Math.abs(nodeX) > width / 2 || Math.abs(nodeY) > height / 2) continue
    const text = caption(nodes[at])
    const half = (text.length * CHARACTER_WIDTH) / 2
    // One near an edge moves inwards.
    const x = Math.max(half - width / 2, Math.min(width / 2 - half, nodeX))
    const y = nodeY + LABEL_OFFSET
    const coversLabel = labels.some(
      (other) => Math.abs(other.y - y) < LINE_HEIGHT && Math.abs(other.x - x) < other.half + half,
    )
    const coversNode = points.some(([otherX, otherY]) => Math.abs(otherY - y + 4) < 10 && Math.abs(otherX - x) < half)
    const isClear = !coversLabel && (!coversNode || at === 0 || nodes.length < FEW_NODES)
    if (isClear && labels.length < MOST_LABELS) labels.push({ text, x, y, half })
  }
  return labels
}
