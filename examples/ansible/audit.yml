# Gathers each host's `mkt audit` snapshot and merges them into one report. It changes no host.
#
#   ansible-playbook -i hosts audit.yml -e mkt_report_dir=/srv/audit
#
# mkt_report_dir  Where the controller, which needs `mkt` on PATH, keeps HOST.json and report.html.
# mkt_fail_on     Fail for a finding this severe: error, warning or note. Default: never.
# mkt_venv        Where provision.yml installed mkt. Default: ~/.local/share/mkt.
- name: Audit Claude Code plugins
  hosts: all
  gather_subset: ["!all", "!min", env]
  vars:
    venv: "{{ mkt_venv | default(ansible_facts.env.HOME ~ '/.local/share/mkt') }}"
  tasks:
    - name: Take a snapshot
      ansible.builtin.command:
        argv: ["{{ venv }}/bin/mkt", audit, --json, --fail-on=never, "--host={{ inventory_hostname }}"]
        chdir: "{{ ansible_facts.env.HOME }}"
      check_mode: false
      changed_when: false
      register: snapshot

    - name: Report
      when: not ansible_check_mode
      delegate_to: localhost
      become: false
      block:
        - name: Create the report's folder
          ansible.builtin.file:
            path: "{{ mkt_report_dir }}"
            state: directory
            mode: "0700"
          run_once: true
        - name: Save the snapshot
          ansible.builtin.copy:
            content: "{{ snapshot.stdout }}"
            dest: "{{ mkt_report_dir }}/{{ inventory_hostname }}.json"
            mode: "0600"
        # Only the hosts that answered: an older snapshot must not pass for a current one.
        - name: Merge the snapshots
          ansible.builtin.command:
            argv: "{{ ['mkt', 'audit', '-o', 'report.html', '--fail-on', fail_on] + files }}"
            chdir: "{{ mkt_report_dir }}"
          vars:
            fail_on: "{{ mkt_fail_on | default('never') }}"
            files: "{{ ansible_play_hosts | product(['.json']) | map('join') | list }}"
          run_once: true
          changed_when: true
