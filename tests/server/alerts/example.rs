//! The example that goes from an MQTT topic to a chat message.

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::commands_harness::{Run, command, save};
use crate::harness::Broker;
use crate::mosquitto::Mosquitto;
use crate::rdfc::push::Reader;

#[test]
fn one_file_goes_from_an_mqtt_topic_to_a_chat_message() {
    let Some(mosquitto) = Mosquitto::start("") else { return };
    let (chat, folder) = (Reader::start(), TempDir::new().unwrap());
    let allowed = ["--allow-outbound", &mosquitto.address(), "--allow-outbound", &chat.address];
    let broker = Broker::on_disk(&folder.path().join("data"), &allowed);
    let file = include_str!("../../../examples/mqtt-to-chat/plant.toml");
    let file =
        file.replace("mqtt://127.0.0.1:1883", &mosquitto.url()).replace("https://chat.example/hook", &chat.url());
    command(&broker, &["apply", &save(folder.path(), "plant.toml", file)]).prints();
    let expect = |text: &str| {
        assert_eq!(serde_json::from_str::<Value>(&chat.answer("200 -").1).unwrap(), json!({ "text": text }));
    };

    mosquitto.publish_lines("ovens/south/up", "{\"temp\":300}\n{\"temp\":200}\n");
    mosquitto.publish("ovens/north/up", r#"{"temp":263.5}"#);
    expect("Alert added: oven north reached 263.5 °C");
    mosquitto.publish("ovens/north/up", r#"{"temp":240}"#);
    mosquitto.publish("ovens/west/up", r#"{"temp":251}"#);
    expect("Alert added: oven west reached 251 °C");
    mosquitto.publish("ovens/north/up", r#"{"temp":180}"#);
    expect("Alert removed: oven north reached 263.5 °C");
}
