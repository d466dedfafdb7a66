// Judging a raw frame with a file of `fpad export`, in Node.js or in a browser.
import { env, InferenceSession, Tensor } from "onnxruntime-web";

env.wasm.numThreads = 1; // One frame is too little work to share.

/** Loads the bytes of an export. Do so once, and keep the function that it gives. */
export async function loadJudge(exported) {
  const session = await InferenceSession.create(exported);
  const [, height, width] = session.inputMetadata[0].shape;

  // Call it once for a touch: trying frames until one passes gives a spoof as many chances.
  return async function isLive(frame) {
    if (frame.length !== height * width) throw new RangeError(`A frame must have ${height * width} bytes.`);
    const { is_live } = await session.run({ frames: new Tensor("uint8", frame, [1, height, width]) });
    return is_live.data[0] === 1;
  };
}
