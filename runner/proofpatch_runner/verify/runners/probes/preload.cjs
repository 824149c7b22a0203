// Starts with every node in the sandbox, and joins the outermost test runner.
const { existsSync, readFileSync, realpathSync } = require('fs');
const Module = require('module');
const { resolve } = require('path');
const { inspect } = require('util');
const { begin, isSelected, selection } = require('./record.cjs');

const script = existsSync(process.argv[1] || '') ? realpathSync(process.argv[1]) : '';
const REPLACED_OPTIONS = /\0((--bail|-b)([=\0]\d+)?|--json|--outputFile(\.json)?[=\0][^\0]+)(?=\0|$)/g;
const OUTCOMES = { passed: 'passed', failed: 'failed' };

/** Jest and Vitest write the same report. */
function joinByReport(runner, options) {
  const report = `${__dirname}/${process.pid}.json`;
  const typed = `\0${process.argv.splice(2).join('\0')}`;
  const kept = typed.replace(REPLACED_OPTIONS, '').split('\0').slice(1);
  const end = kept.includes('--') ? kept.indexOf('--') : kept.length;
  const lenient = selection && !typed.includes('--passWithNoTests') && '--passWithNoTests';
  const added = [lenient, '--bail=0', ...options(report, typed)].filter(Boolean);
  process.argv.push(...kept.slice(0, end), ...added, ...kept.slice(end));

  const add = begin(runner, () => {
    if (!existsSync(report)) return false;
    const { testResults } = JSON.parse(readFileSync(report));
    for (const { name: file, status, message, assertionResults: tests } of testResults) {
      for (const test of tests) {
        const titles = [...test.ancestorTitles, test.title].filter(Boolean);
        add(OUTCOMES[test.status] || 'skipped', file, titles, (test.failureMessages || [])[0]);
      }
      if (status === 'failed' && !tests.some((test) => test.status === 'failed')) {
        add('failed', file, [], message.replace(/^\s*● Test suite failed to run\s*/, ''));
      }
    }
    return true;
  });
}

function joinJest() {
  const escaped = Object.keys(selection || {}).map((file) => file.replace(/[^\w/]/g, '\\$&'));
  joinByReport('jest', (report) => [
    '--json',
    `--outputFile=${report}`,
    selection && `--testPathIgnorePatterns=^(?!(${escaped.join('|')})$)`,
  ]);
}

function joinVitest() {
  joinByReport('vitest', (report, typed) => [
    !typed.includes('--reporter') && '--reporter=default',
    '--reporter=json',
    `--outputFile.json=${report}`,
    ...Object.keys(selection || {}),
  ]);
}

/** AVA has no hook for reporters, but it can print TAP. */
function askAvaForTap() {
  const typed = process.argv.splice(2).filter((word) => !['--tap', '-t', '--fail-fast'].includes(word));
  process.argv.push('--tap', '--no-fail-fast', ...typed);
}

function joinMocha(Mocha) {
  const { loadFiles, loadFilesAsync, run } = Mocha.prototype;
  let add;
  let complete = false;
  const outermost = (mocha) => {
    if (!process.env.PROOFPATCH_INSIDE) mocha.proofpatch = add = begin('mocha', () => complete);
    return mocha.proofpatch;
  };

  const prepare = (suite) => {
    suite.bail(false);
    suite.tests = suite.tests.filter((test) => isSelected(test.file));
    suite.suites.forEach(prepare);
  };
  const titlesOf = (part) => (part.parent ? [...titlesOf(part.parent), part.title] : []);
  const unloaded = (file, error) => {
    console.error(error);
    add('failed', resolve(file), [], error);
  };

  // Mocha gives up when one file cannot be loaded.
  Mocha.prototype.loadFilesAsync = async function (...options) {
    if (!outermost(this)) return loadFilesAsync.apply(this, options);
    const { files } = this;
    for (const file of files) {
      this.files = [file];
      await loadFilesAsync.apply(this, options).catch((error) => unloaded(file, error));
    }
    this.files = files;
  };

  // Before version 7, it loads them this way, from inside `run`.
  Mocha.prototype.loadFiles = function (done) {
    if (!outermost(this)) return loadFiles.call(this, done);
    const { files } = this;
    for (const file of files) {
      this.files = [file];
      try {
        loadFiles.call(this);
      } catch (error) {
        unloaded(file, error);
      }
    }
    this.files = files;
    prepare(this.suite);
    if (done) done();
  };

  Mocha.prototype.run = function (...options) {
    if (!outermost(this)) return run.apply(this, options);
    prepare(this.suite);
    const note = (kind) => (test, error) => {
      const titles = test.type === 'hook' ? [] : titlesOf(test);
      add(kind, test.file || (test.parent && test.parent.file), titles, error, titles.length ? '' : test.fullTitle());
    };
    return run
      .apply(this, options)
      .on('test', note('running'))
      .on('pass', note('passed'))
      .on('fail', note('failed'))
      .on('pending', note('skipped'))
      .on('end', () => (complete = true));
  };
}

/** The nearest file on the stack that is the repository's own. */
function caller() {
  const places = new Error().stack.match(/\/[^\s():]+(?=:\d+:\d+)/g) || [];
  const own = places.filter((place) => !place.includes('/node_modules/') && existsSync(place));
  return own.map((place) => resolve(place)).find((place) => place !== __filename);
}

function joinTape(Results) {
  const { push } = Results.prototype;
  let add;
  let outermost;
  let unfinished = 0;

  const watch = (test, file) => {
    let outcome = ['skipped'];
    const note = (kind, detail) => add(kind, file, [test.name], detail, test.name);
    test.on('test', (subtest) => watch(subtest, file));
    test.once('prerun', () => note('running'));
    test.on('result', (result) => {
      if (typeof result === 'string' || result.skip || outcome[0] === 'failed') return;
      if (result.ok) outcome = outcome[0] === 'expected' ? outcome : ['passed'];
      else if (result.todo) outcome = ['expected'];
      else outcome = ['failed', `${result.name}: expected ${inspect(result.expected)}, got ${inspect(result.actual)}`];
    });
    test.once('end', () => note(...outcome));
  };

  Results.prototype.push = function (test) {
    if (!process.env.PROOFPATCH_INSIDE) {
      outermost = this;
      add = begin('tape', () => outermost !== null && (unfinished === 0 || Boolean(this._only && this._only.ended)));
      process.on('uncaughtExceptionMonitor', () => (outermost = null));
    }
    if (this === outermost) {
      const file = caller();
      if (!isSelected(file)) return;
      unfinished += 1;
      test.once('end', () => (unfinished -= 1));
      watch(test, file);
    }
    return push.call(this, test);
  };
}

const BY_SCRIPT = [
  [/\/jest(-cli)?\/bin\/jest\.js$|\/react-scripts\/scripts\/test\.js$/, joinJest],
  [/\/vitest\/vitest\.mjs$/, joinVitest],
  [/\/node_modules\/ava\/(entrypoints\/)?cli\.m?js$/, askAvaForTap],
];
const BY_MODULE = [
  [/\/node_modules\/mocha\/lib\/mocha\.c?js$/, joinMocha],
  [/\/node_modules\/tape\/lib\/results\.js$/, joinTape],
];

if (process.env.PROOFPATCH_INSIDE === 'node' && process.env.NODE_TEST_CONTEXT) {
  // node's runner gives each file a process.
  process.env.PROOFPATCH_INSIDE = 'file';
  if (!isSelected(script)) process.exit(0);
} else if (!process.env.PROOFPATCH_INSIDE && require('worker_threads').isMainThread) {
  BY_SCRIPT.forEach(([pattern, join]) => pattern.test(script) && join());
  const { load } = Module.prototype;
  Module.prototype.load = function (file, ...rest) {
    load.call(this, file, ...rest);
    BY_MODULE.forEach(([pattern, join]) => pattern.test(file) && join(this.exports));
  };
}
