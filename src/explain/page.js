"use strict";

/** @param {Element} element @returns {string[]} */
function keysOf(element) {
    return (element.getAttribute("data-keys") ?? "").split(" ").filter(key => key !== "");
}

/** Lights up all that shares a key with what was clicked, and scrolls each column to its first match.
 * @param {MouseEvent} event @returns {void} */
function light(event) {
    const clicked = event.target instanceof Element ? event.target.closest("[data-keys]") : null;
    if (clicked === null) return;
    const keys = new Set(keysOf(clicked));
    for (const element of document.querySelectorAll("[data-keys]")) {
        element.classList.toggle("lit", keysOf(element).some(key => keys.has(key)));
    }
    // A value's definition leads on to its source line, and so to the columns that number values differently.
    const lines = new Set([...document.querySelectorAll(".lit")].flatMap(keysOf).filter(key => key.startsWith("s")));
    for (const column of document.querySelectorAll("details")) {
        if (column.querySelector(".lit") === null) {
            for (const element of column.querySelectorAll("[data-keys]")) {
                element.classList.toggle("lit", keysOf(element).some(key => lines.has(key)));
            }
        }
        const first = column.querySelector(".lit");
        if (first !== null && !column.contains(clicked)) {
            const top = first.getBoundingClientRect().top - column.getBoundingClientRect().top;
            if (top < 0 || top > column.clientHeight) column.scrollTop += top - column.clientHeight / 3;
        }
    }
}

document.addEventListener("click", light);
