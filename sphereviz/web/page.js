// The entry point of an exported page.
import { RecordedSession } from "./recording.js";
import { mount } from "./standalone.js";
import { unpackPage } from "./stored.js";

const { index, blobs } = await unpackPage();
mount(new RecordedSession(index, blobs));
