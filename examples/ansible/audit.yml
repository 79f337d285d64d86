# Gathers each host's `mkt audit` snapshot and merges them into one report. It changes no host.
#
#   ansible-playbook -i hosts audit.yml -e mkt_report_dir=/srv/audit
#
# mkt_report_dir  Where the controller, which needs `mkt` on PATH, keeps HOST.json and report.html.
# mkt_fail_on     Fail for a finding this severe: error, warning or note. Default: never.
# mkt_homes       As for provision.yml. Each home then has a snapshot of its own, HOST-USER.json.
# mkt_rules       An mkt.toml on the controller to judge the snapshots by. Optional.
# mkt_venv        Where provision.yml installed mkt.
- name: Audit Claude Code plugins
  hosts: all
  gather_subset: ["!all", "!min", env]
  vars:
    own_venv: "{{ ansible_facts.env.HOME }}/.local/share/mkt"
    venv: "{{ mkt_venv | default('/opt/mkt' if mkt_homes is defined else own_venv) }}"
  tasks:
    - name: Find the homes
      ansible.builtin.import_tasks: homes.yml

    - name: Take a snapshot of each
      ansible.builtin.command:
        argv: ["{{ venv }}/bin/mkt", audit, --verify, --json, --fail-on=never, "--host={{ called }}"]
        chdir: "{{ item }}"
      environment:
        HOME: "{{ item }}"
      vars:
        called: "{{ inventory_hostname }}{{ '-' ~ item | basename if mkt_homes is defined else '' }}"
      loop: "{{ homes }}"
      check_mode: false
      changed_when: false
      register: taken

    - name: Name the snapshots
      ansible.builtin.set_fact:
        snapshots: >-
          {{ taken.results | map(attribute='stdout') | map('from_json') | map(attribute='host')
             | product(['.json']) | map('join') | list }}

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
        - name: Save the snapshots
          ansible.builtin.copy:
            content: "{{ taken.results[index].stdout }}"
            dest: "{{ mkt_report_dir }}/{{ item }}"
            mode: "0600"
          loop: "{{ snapshots }}"
          loop_control:
            index_var: index
        # Only the hosts that answered: an older snapshot must not pass for a current one.
        - name: Merge the snapshots
          ansible.builtin.command:
            argv: "{{ ['mkt', 'audit', '-o', 'report.html', '--fail-on', fail_on] + rules + files }}"
            chdir: "{{ mkt_report_dir }}"
          vars:
            fail_on: "{{ mkt_fail_on | default('never') }}"
            rules: "{{ ['--rules', mkt_rules] if mkt_rules is defined else [] }}"
            files: "{{ ansible_play_hosts | map('extract', hostvars, 'snapshots') | flatten }}"
          run_once: true
          changed_when: true
