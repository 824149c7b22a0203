// The probe for node's own runner, a reporter.
const { resolve } = require('path');
const { begin } = require('./record.cjs');

let complete = false;
const add = begin('node', () => complete);

module.exports = async function* report(events) {
  const titles = [];
  const complaints = {};
  for await (const { type, data } of events) {
    const file = data.file && resolve(data.file.replace(/^file:\/\//, ''));
    if (type === 'test:stderr') complaints[file] = (complaints[file] || '') + data.message;
    if (type === 'test:start') titles.splice(data.nesting, Infinity, data.name);
    if (type !== 'test:pass' && type !== 'test:fail') continue;

    const { error, type: kind } = data.details;
    const reason = error && ((error.cause && error.cause.message) || error.message);
    if (!file || resolve(data.name) === file) {
      const cause = /^\w*Error\b.*/m.exec(complaints[file] || '');
      if (error) add('failed', file || resolve(data.name), [], cause ? cause[0] : reason);
    } else if (kind !== 'suite' || (error && error.failureType !== 'subtestsFailed')) {
      const outcome = 'skip' in data ? 'skipped' : !error ? 'passed' : 'todo' in data ? 'expected' : 'failed';
      add(outcome, file, kind === 'suite' ? [] : titles.slice(0, data.nesting + 1), reason);
    }
  }
  complete = true;
};
