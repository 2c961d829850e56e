const e={ok:0,failure:1,usage:2,unfinished:3,interrupted:130};function printLines({stdout:e},...t){e.write(`${t.join(`
`)}\n`)}export{printLines as n,e as t};