/*
 * console.js
 *		Keep a page fresh.
 *
 * The page is fetched again and only what differs is changed, so a selection,
 * the focus, a scroll position and a half-filled form all survive.
 */
'use strict';

const INTERVAL_MS = 1000;

/* A page that is slow to make is asked for less often. */
const IDLE_PER_BUSY = 10;
const MAX_INTERVAL_MS = 10000;

function isSame(a, b) {
	return a.nodeName === b.nodeName && a.id === b.id;
}

function updateAttributes(element, fresh) {
	/* Whether a menu is open is up to the user. */
	for (const name of element.getAttributeNames()) {
		if (!fresh.hasAttribute(name) && name !== 'open') element.removeAttribute(name);
	}
	for (const { name, value } of fresh.attributes) {
		if (element.getAttribute(name) !== value) element.setAttribute(name, value);
	}
}

function update(node, fresh) {
	if (node.nodeType !== Node.ELEMENT_NODE) {
		if (node.nodeValue !== fresh.nodeValue) node.nodeValue = fresh.nodeValue;
		return;
	}
	updateAttributes(node, fresh);

	const wanted = [...fresh.childNodes];
	const ids = new Set(wanted.map((child) => child.id));
	for (const child of [...node.children]) {
		if (child.id && !ids.has(child.id)) child.remove();
	}
	wanted.forEach((child, i) => {
		const old = node.childNodes[i] ?? null;
		if (old && isSame(old, child)) update(old, child);
		else node.insertBefore(child, old);
	});
	while (node.childNodes.length > wanted.length) node.lastChild.remove();
}

/* While there is a problem, the style sheet greys out what the page last showed. */
function showProblem(text) {
	const problem = document.getElementById('problem');
	if (problem.textContent !== text) problem.textContent = text;
}

async function refresh() {
	const response = await fetch(location.href);
	const text = await response.text();
	const fresh = new DOMParser().parseFromString(text, 'text/html');

	showProblem(fresh.getElementById('problem')?.textContent ?? text);
	if (response.ok) {
		for (const id of ['top', 'page']) {
			update(document.getElementById(id), fresh.getElementById(id));
		}
	}
}

async function keepFresh() {
	let busy = 0;

	while (document.getElementById('page').hasAttribute('data-live')) {
		const pause = Math.min(Math.max(INTERVAL_MS, busy * IDLE_PER_BUSY), MAX_INTERVAL_MS);
		await new Promise((resolve) => setTimeout(resolve, pause));
		if (document.hidden) continue;

		const start = performance.now();
		await refresh().catch(() => showProblem('batchx-console does not answer.'));
		busy = performance.now() - start;
	}
}

let submitted = false;

/* A double click must not start a job twice. */
document.addEventListener('submit', (event) => {
	const question = event.submitter?.dataset.confirm;
	if (submitted || (question && !confirm(question))) {
		event.preventDefault();
		return;
	}
	submitted = true;
	setTimeout(() => (submitted = false), INTERVAL_MS);
});

/* Reloading the answer to a refused change should not ask for that change again. */
history.replaceState(null, '', location.href);

keepFresh();
