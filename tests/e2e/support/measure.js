// Lists what is wrong with the look of each page, and gives its text as a reader sees it.
const channels = colour => colour.match(/[\d.]+/g).map(Number);
const luminance = colour => channels(colour).slice(0, 3).map(it => it / 255)
  .map(it => it <= 0.04045 ? it / 12.92 : ((it + 0.055) / 1.055) ** 2.4)
  .reduce((sum, it, at) => sum + it * [0.2126, 0.7152, 0.0722][at], 0);
const overlap = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 2
  && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 4;

function measure(frame) {
  const page = frame.contentDocument, style = it => frame.contentWindow.getComputedStyle(it), faults = [];
  const all = selector => [...page.querySelectorAll(selector)];
  const behind = it => it.tagName == 'text' ? style(it.parentNode.querySelector('rect')).fill
    : channels(style(it).backgroundColor)[3] === 0 ? behind(it.parentElement) : style(it).backgroundColor;
  let isGreen = false;
  for (const it of all('body *')) {
    const own = style(it), colours = it.ownerSVGElement ? [own.fill, own.stroke] : [own.color, own.backgroundColor];
    isGreen ||= colours.filter(it => it.startsWith('rgb')).map(channels).some(([r, g, b]) => g > r + 30 && g > b + 30);
    if (it.getBoundingClientRect().right > frame.clientWidth + 1 && !it.closest('.lanes > span > *')) faults.push('too wide: ' + it.outerHTML.slice(0, 80));
    if (it.tagName != 'title' && [...it.childNodes].some(child => child.nodeType == Node.TEXT_NODE && child.data.trim())) {
      const [dark, light] = [colours[0], behind(it)].map(luminance).sort();
      if ((light + 0.05) / (dark + 0.05) < 4.5) faults.push('too faint: ' + it.textContent);
    }
  }
  for (const group of [all('.map text'), all('.map rect'), all('.lanes > span')]) {
    const boxes = group.map(it => it.getBoundingClientRect());
    boxes.forEach((a, at) => boxes.slice(0, at).some(b => overlap(a, b)) && faults.push('hides another: ' + group[at].outerHTML));
  }
  const boxes = all('.map rect').map(it => it.getBBox());
  for (const edge of all('.edge')) {
    const points = [...edge.points];
    const holds = (box, { x, y }) => x > box.x && x < box.x + box.width && y > box.y && y < box.y + box.height;
    const others = boxes.filter(box => !holds(box, points[0]) && !holds(box, points.at(-1)));
    const steps = points.slice(1).flatMap((to, at) => [...Array(50).keys()]
      .map(step => ({ x: to.x + (points[at].x - to.x) * step / 50, y: to.y + (points[at].y - to.y) * step / 50 })));
    if (others.some(box => steps.some(step => holds(box, step)))) faults.push('runs through a node: ' + edge.outerHTML);
  }
  for (const link of all('[href]')) if (!page.getElementById(link.getAttribute('href').slice(1))) faults.push('leads nowhere: ' + link.outerHTML);
  faults.push(...all('script, u, details, [src]').map(it => 'has ' + it.tagName));
  const marked = all('.vertex.error title').map(it => it.textContent);
  return { faults: faults.slice(0, 5), isGreen, marked, isDark: luminance(behind(page.body)) < 0.5, text: page.body.innerText };
}

onload = () => {
  const results = [...document.querySelectorAll('iframe')].map(measure);
  document.body.textContent = JSON.stringify(results).replace(/[<>&\u00a0]/g, it => '\\u' + it.charCodeAt(0).toString(16).padStart(4, '0'));
};
