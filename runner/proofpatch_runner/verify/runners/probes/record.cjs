// Writes down the results of one runner.
const { appendFileSync, readFileSync } = require('fs');
const { relative } = require('path');

const { selection } = JSON.parse(readFileSync(`${__dirname}/plan.json`, 'utf8'));
const folder = process.cwd();
const { stringify } = JSON;

const write = (...fields) => appendFileSync(`${__dirname}/javascript.jsonl`, `${stringify(fields)}\n`);

/** `atExit` may add results, and says whether the runner got through all its tests. */
function begin(runner, atExit) {
  let failures = false;
  let forgiven;
  process.env.PROOFPATCH_INSIDE = runner;
  write('began', runner);

  const exitCode = (code) => {
    if (forgiven === undefined) {
      const complete = atExit();
      if (complete) write('ended', runner);
      forgiven = Boolean(complete && (failures || selection));
    }
    return forgiven ? 0 : code;
  };
  const { emit, reallyExit } = process;
  process.reallyExit = (code) => reallyExit.call(process, exitCode(code));
  process.emit = function (event, ...rest) {
    const handled = emit.call(this, event, ...rest);
    if (event === 'exit') process.exitCode = exitCode(process.exitCode);
    return handled;
  };

  /** With no titles, it is the whole file that failed. */
  return (kind, file, titles, detail, id) => {
    failures = failures || kind === 'failed';
    const name = titles[titles.length - 1] || '';
    const place = file ? [relative(folder, file)] : [];
    const said = String(detail || '').split(/\n\s+at /)[0];
    write(kind, id || [...place, ...titles].join(' > '), file || '', name, said);
  };
}

module.exports = { begin, selection, isSelected: (file) => !selection || file in selection };
