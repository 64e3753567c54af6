//! What rules and a guard cost an update that concerns neither: thermometers of a Brick campus report new readings.

use fastrand::Rng;
use serde_json::json;

use super::brick::{Campus, FILE, READING};
use crate::client::Http;
use crate::options::Options;
use crate::report::{Report, Target};
use crate::server::{Server, Storage};
use crate::{Result, ensure};

const GUARD: &str = "@prefix sh: <http://www.w3.org/ns/shacl#> . @prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
    [] sh:targetClass <https://brickschema.org/schema/Brick#Temperature_Sensor> ;
       sh:property [ sh:path <http://example.org/reading> ; sh:datatype xsd:double ; sh:maxCount 1 ] .";

pub async fn sensors(options: &Options, report: &mut Report) -> Result {
    let Ok(ontology) = std::fs::read_to_string(FILE.replace("soda_brick", "Brick")) else {
        println!("  Skipped: there is no Brick beside {FILE}");
        return Ok(());
    };
    let (campus, mut unguarded) = (Campus::read(options.scaled(100))?, None);
    for rulesets in [&[][..], &["shacl"], &["owl-rl"], &["owl-rl", "shacl"]] {
        let server = Server::serve(options, Storage::Disk.folder()?, &["--max-update-time", "3m"])?;
        server.load(&ontology).await?;
        server.load(&campus.documents.parts[0]).await?;
        let (mut http, started) = (Http::connect(&server.endpoint).await?, std::time::Instant::now());
        let label =
            if rulesets.is_empty() { "unguarded".into() } else { format!("{} and a guard", rulesets.join(", ")) };
        if !rulesets.is_empty() {
            let rules = json!({ "ruleset": rulesets }).to_string();
            http.send("PUT", "/rules/brick", "application/json", "*/*", rules.as_bytes()).await?;
            report.value(&format!("{}, from scratch", rulesets.join(", ")), started.elapsed().as_secs_f64(), "s");
            http.send("PUT", "/shapes/guard", "text/turtle", "*/*", GUARD.as_bytes()).await?;
            let broken = format!("INSERT DATA {{ {} {READING} \"ERR\" }}", campus.sensor(0));
            ensure!(
                http.update(broken.as_bytes()).await.is_err(),
                "the guard has let a reading through that is no number"
            );
        }
        server.process.until_idle().await;
        let mut random = Rng::with_seed(1);
        let next = |out: &mut Vec<u8>| {
            campus.report(random.usize(..), &mut random, out);
            Ok(())
        };
        let run = crate::state_check::measure(options, &server, options.writers, &[], None, next).await?;
        let rate = report.rate(&format!("{label}, synced, HTTP"), &run);
        match unguarded {
            None => unguarded = Some(rate),
            Some(unguarded) => report.judge(&format!("{label} / unguarded"), rate / unguarded, Target::AtLeast(0.5)),
        }
    }
    Ok(())
}
