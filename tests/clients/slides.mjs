// Prints how many slides Marp finds in each deck.
// Arguments: FILE...
import { readFileSync } from "node:fs";
import { Marp } from "@marp-team/marp-core";

const count = (file) => new Marp().render(readFileSync(file, "utf8"), { htmlAsArray: true }).html.length;
console.log(JSON.stringify(process.argv.slice(2).map(count)));
