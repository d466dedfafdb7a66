// Judges one raw frame in Node.js. The exit status is 0 for a live finger, 1 for any other verdict and 2 for an error.
import { readFile } from "node:fs/promises";

import { loadJudge } from "./judge.js";

process.exitCode = 2;
try {
  const [exported, frame, ...rest] = process.argv.slice(2);
  if (!frame || rest.length) throw new Error("Usage: node verify.js EXPORT.onnx FRAME.raw");
  const isLive = await loadJudge(await readFile(exported));
  process.exitCode = (await isLive(await readFile(frame))) ? 0 : 1;
} catch (error) {
  console.error(error.message ?? error);
}
console.log(process.exitCode === 0 ? "accept" : "refuse");
