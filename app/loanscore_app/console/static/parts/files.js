// Choosing a file, and telling its kind by its name.
import { h } from "./dom.js";

export const MEDIA_TYPES = {
  csv: "text/csv",
  tsv: "text/tab-separated-values",
  json: "application/json",
  parquet: "application/vnd.apache.parquet",
  xlsx: "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
};
const WORKBOOK_ENDINGS = ["xls", "xlsx", "xlsm", "ods"];
const ACCEPTED_FILES = ".csv,.tsv,.txt,.gz,.parquet,.json,.xlsx,.xlsm,.xls,.ods";

// Gives a file's name without its ending, as its `stem`. Its `kind` is a key of MEDIA_TYPES.
export function splitFileName(name) {
  const unzipped = name.replace(/\.gz$/i, "");
  const { stem, ending = "" } = unzipped.match(/^(?<stem>.*?)(?:\.(?<ending>\w+))?$/s).groups;
  return { stem, kind: kindOf(ending.toLowerCase()) };
}

function kindOf(ending) {
  if (WORKBOOK_ENDINGS.includes(ending)) return "xlsx";
  return Object.hasOwn(MEDIA_TYPES, ending) ? ending : "csv";
}

// `take` is called with each file that is dropped or chosen.
export function dropZone(invitation, take) {
  const picker = h("input", {
    type: "file",
    accept: ACCEPTED_FILES,
    onchange: () => takeFirst(picker.files),
  });

  function takeFirst(files) {
    if (files.length > 0) take(files[0]);
    // Otherwise, choosing the same file again would be no change.
    picker.value = "";
  }

  function ondrop(event) {
    event.preventDefault();
    takeFirst(event.dataTransfer.files);
  }

  return h(
    "label",
    { class: "drop", ondrop, ondragover: (event) => event.preventDefault() },
    h("b", {}, invitation),
    "or press to choose one",
    picker,
  );
}
