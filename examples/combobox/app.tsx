// A search field with a debounce, over a pretend server that is slower for shorter queries.
import { useEffect, useLayoutEffect, useRef, useState } from "react";
import { build, start, usePublished } from "../shared/fixture";
import "./app.css";

const debounceMs = build === "legit-fast-debounce" ? 40 : 120;
const fruit = ["apple", "apricot", "avocado", "banana", "blueberry", "cherry", "date", "fig", "grape", "papaya"];

function useResults(query: string) {
  const [results, setResults] = useState({ query: "", names: [] as string[] });

  useEffect(() => {
    let answer = 0;
    const debounce = setTimeout(() => {
      const names = query ? fruit.filter((name) => name.startsWith(query.toLowerCase())) : [];
      answer = setTimeout(() => setResults({ query, names }), query ? Math.max(40, 700 - 300 * query.length) : 0);
    }, debounceMs);
    return () => {
      clearTimeout(debounce);
      if (build !== "stale-response") clearTimeout(answer);
    };
  }, [query]);

  return results;
}

function Combobox() {
  const [query, setQuery] = useState("");
  const [open, setOpen] = useState(false);
  const results = useResults(query);
  const list = useRef<HTMLDivElement>(null);

  usePublished({ listbox: open ? "open" : "closed", resultsFor: results.query, count: results.names.length });
  useEffect(() => {
    const poll = setInterval(() => sessionStorage.setItem("catalogue-checked", String(Date.now())), 5000);
    return () => {
      if (build !== "poll-leak") clearInterval(poll);
    };
  }, []);
  useLayoutEffect(() => {
    if (open && list.current && build === "stale-list-width") {
      list.current.style.width = `${list.current.offsetWidth}px`;
    }
  }, [open]);

  return (
    <div className="search">
      {build === "duplicate-list-id" && <div id="fruit-list" hidden />}
      <label>
        Search fruit
        <input
          key={build === "remount-on-results" ? results.names.length : 0}
          role="combobox"
          aria-expanded={open}
          aria-controls={open ? "fruit-list" : undefined}
          data-trace-id="input"
          value={query}
          onChange={({ target }) => {
            setQuery(target.value);
            setOpen(target.value !== "");
          }}
          onKeyDown={({ key }) => key === "Escape" && build !== "escape-keeps-open" && setOpen(false)}
        />
      </label>
      {open && (
        <div ref={list} id="fruit-list" className="card list" role="listbox" aria-label="Fruit" data-trace-id="list">
          {results.names.map((name) => (
            <div key={name} role="option" aria-selected={false} tabIndex={-1}>
              {name}
            </div>
          ))}
        </div>
      )}
    </div>
  );
}

start("combobox", "Grocery list", { listbox: "closed", resultsFor: "", count: 0 }, Combobox);
