import { useApi } from "../api.js"
import { html, useLayoutEffect, useMemo, useRef, useState } from "../dom.js"
import { Card, Empty, Inline, Loaded, Tag } from "../parts.js"
import { href } from "../route.js"
import { counted } from "../words.js"
import { labelsOf, laidOut } from "./graph-layout.js"

const SMALLEST_WIDTH = 200

export function Graph({ project, options }) {
  const found = useApi("graph", { project: project.id, around: options.around }, { follows: false })
  return html`
    <h1>Graph</h1>
    <p class="facts lead">${options.around ? html`<span>Around one memory.</span><a href=${href("graph")}>Show the project</a>` : html`<span>The weightiest memories, and what they name.</span>`}</p>
    <${Loaded} from=${found}>${(graph) =>
      graph.nodes.length
        ? html`<${Canvas} key=${found.key} graph=${graph} start=${options.around} />`
        : html`<${Empty} title="There is nothing to draw yet">Save memories that name files or link to each other, with <code>afterword remember</code>.<//>`}<//>
  `
}

/** The element's size in pixels, kept current. Both are 0 until it is drawn. */
function useSize(element) {
  const [size, setSize] = useState({ width: 0, height: 0 })
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([{ contentRect }]) =>
      setSize({ width: Math.max(SMALLEST_WIDTH, contentRect.width), height: contentRect.height }),
    )
    observer.observe(element.current)
    return () => observer.disconnect()
  }, [])
  return size
}

function Canvas({ graph, start }) {
  const svg = useRef()
  const size = useSize(svg)
  const { nodes, links } = useMemo(() => laidOut(size.width ? graph : { nodes: [], links: [] }, size), [graph, size])
  const [chosenId, setChosenId] = useState(start)
  const chosen = nodes.find(({ id }) => id === chosenId)
  const choose = (node) => setChosenId(node?.id)
  const [view, setView] = useState({ x: 0, y: 0, zoom: 1 })
  const drag = useRef()
  const zoomBy = (factor) => setView({ ...view, zoom: Math.min(8, Math.max(0.5, view.zoom * factor)) })
  const move = (event) => {
    if (!drag.current || !event.buttons) return
    const { node, x, y } = drag.current
    const [right, down] = [event.clientX - x, event.clientY - y]
    drag.current = { node, x: event.clientX, y: event.clientY }
    if (node) Object.assign(node, { x: node.x + right / view.zoom, y: node.y + down / view.zoom })
    setView(node ? { ...view } : { ...view, x: view.x + right / view.zoom, y: view.y + down / view.zoom })
  }
  const grab = (node) => (event) => {
    event.stopPropagation()
    drag.current = { node, x: event.clientX, y: event.clientY }
  }
  const isNear = (node) => !chosen || node === chosen || chosen.near.has(node)
  const place = (node) => [(node.x + view.x) * view.zoom, (node.y + view.y) * view.zoom]
  const mostLinkedFirst = (a, b) => (b === chosen) - (a === chosen) || b.near.size - a.near.size
  const labels = labelsOf(nodes.filter(isNear).toSorted(mostLinkedFirst), place, size)
  return html`<div class="columns wide" aria-busy=${!size.width}>
    <div class="card canvas">
      <div class="actions">
        <button aria-label="Zoom in" onClick=${() => zoomBy(1.4)}>+</button><button aria-label="Zoom out" onClick=${() => zoomBy(1 / 1.4)}>−</button>
        <button onClick=${() => {
          setView({ x: 0, y: 0, zoom: 1 })
          choose(null)
        }}>Reset</button>
        <p class="legend"><span class="memory">memory</span><span class="entity">file or name</span><span class="failed">conflict</span></p>
      </div>
      <svg ref=${svg} role="group" aria-label="Memories and entities" viewBox="${-size.width / 2} ${-size.height / 2} ${size.width} ${size.height}"
        onPointerDown=${grab(null)} onPointerMove=${move} onPointerUp=${() => (drag.current = null)}
        onWheel=${(event) => {
          event.preventDefault()
          zoomBy(Math.exp(-event.deltaY / 500))
        }}>
        ${links.map(({ source, target, type }) => html`<path class="link ${type} ${isNear(source) && isNear(target) ? "" : "far"}" d="M${place(source)}L${place(target)}" />`)}
        ${nodes.map(
          (
            node,
          ) => html`<g key=${node.id} class="node ${node.is_memory ? "memory" : "entity"} ${isNear(node) ? "" : "far"}" transform="translate(${place(node)})"
          role="button" tabindex="0" aria-label="${node.kind}: ${node.label}" aria-pressed=${node === chosen}
          onPointerDown=${grab(node)} onClick=${() => choose(node)} onKeyDown=${(event) => {
            if (!["Enter", " "].includes(event.key)) return
            event.preventDefault()
            choose(node)
          }}>
          <title>${node.label}</title>
          <circle r=${(node.is_memory ? 7 : 4) + Math.min(node.near.size, 8) / 2} />
        </g>`,
        )}
        ${labels.map(({ text, x, y }) => html`<text aria-hidden="true" x=${x} y=${y}>${text}</text>`)}
      </svg>
    </div>
    <div>
      <${Card} title=${chosen ? "Selected" : "This graph"}>
        ${
          chosen
            ? html`<p><${Inline} text=${chosen.label} /></p>
              <p class="facts"><${Tag} is=${chosen.kind} />${
                chosen.is_memory
                  ? html`<a href=${href("memories", chosen.id)}>Open</a><a href=${href("graph", "", { around: chosen.id })}>Start from here</a>`
                  : html`<a href=${href("search", "", { q: chosen.label })}>Search for it</a>`
              }</p>
              <ul class="rows">${[...chosen.near].map(([node, how]) => html`<li key=${node.id}><small class="quiet">${how}</small><button class="plain" onClick=${() => choose(node)}><${Inline} text=${node.label} /></button></li>`)}</ul>`
            : html`<p class="quiet">${counted(nodes.filter((node) => node.is_memory).length, "memory", "memories")} and ${counted(links.length, "link")}. Choose a node to see its neighbours. Drag to move things, and scroll to zoom.</p>`
        }
      <//>
    </div>
  </div>`
}
