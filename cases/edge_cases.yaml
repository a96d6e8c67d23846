- id: older-vw
  category: edge_case
  tags: [ambiguous]
  context: {dealer_id: D001}
  input: I'm looking for an older VW
  expect:
    allow_tools: [search_vehicles, hybrid_search]
    any_of:
      - tools: [{name: search_vehicles, args: {make: Volkswagen, min_age_years: {$between: [5, 10]}}}]
      - tools: [{name: hybrid_search, args: {make: Volkswagen}}]
    results: {make: {$ieq: Volkswagen}, age_years: {$between: [5, 100]}}

- id: beemer
  category: edge_case
  tags: [slang]
  context: {dealer_id: D001}
  input: Got any beemers under 15 grand?
  expect:
    tools:
      - name: search_vehicles
        args: {make: BMW, max_price: 15000}
    results: {make: {$ieq: BMW}, price: {$between: [0, 15000]}}

- id: merc-auto
  category: edge_case
  tags: [slang]
  context: {dealer_id: D001}
  input: merc auto, max 18k
  expect:
    tools:
      - name: search_vehicles
        args: {make: Mercedes-Benz, transmission: automatic, max_price: 18000}
    results: {make: {$ieq: Mercedes-Benz}, transmission: automatic, price: {$between: [0, 18000]}}

- id: derv-4x4
  category: edge_case
  tags: [slang]
  context: {dealer_id: D001}
  input: derv 4x4s with under 60k on the clock
  expect:
    tools:
      - name: search_vehicles
        args: {fuel_type: diesel, body_type: suv, max_mileage: 60000}
    results: {body_type: suv, fuel_type: diesel, mileage: {$between: [0, 60000]}}

- id: soft-top
  category: edge_case
  tags: [slang]
  context: {dealer_id: D001}
  input: Need a soft top for the summer
  expect:
    tools:
      - name: search_vehicles
        args: {body_type: convertible}
    results: {body_type: convertible}

- id: people-carrier
  category: edge_case
  tags: [slang]
  context: {dealer_id: D001}
  input: people carriers pls
  expect:
    tools:
      - name: search_vehicles
        args: {body_type: mpv}
    results: {body_type: mpv}

- id: nearly-new-ev
  category: edge_case
  tags: [ambiguous]
  context: {dealer_id: D001}
  input: Nearly new EVs
  expect:
    allow_tools: [search_vehicles, hybrid_search]
    any_of:
      - tools: [{name: search_vehicles, args: {fuel_type: electric, max_age_years: {$between: [1, 3]}}}]
      - tools: [{name: hybrid_search, args: {fuel_type: electric}}]
    results: {fuel_type: electric, age_years: {$between: [0, 3]}}

- id: shouting
  category: edge_case
  tags: [slang]
  context: {dealer_id: D001}
  input: VAUXHALL CORSA UNDER 4K!!!
  expect:
    tools:
      - name: search_vehicles
        args: {make: Vauxhall, model: Corsa, max_price: 4000}
    results: {make: {$ieq: Vauxhall}, model: {$ieq: Corsa}, price: {$between: [0, 4000]}}

- id: decimal-thousands
  category: edge_case
  tags: [slang]
  context: {dealer_id: D001}
  input: petrol suv below 12.5k
  expect:
    tools:
      - name: search_vehicles
        args: {fuel_type: petrol, body_type: suv, max_price: 12500}
    results: {body_type: suv, fuel_type: petrol, price: {$between: [0, 12500]}}

- id: no-ferraris
  category: edge_case
  tags: [no-results]
  context: {dealer_id: D001}
  input: Ferraris under £2,000
  expect:
    tools:
      - name: search_vehicles
        args: {make: Ferrari, max_price: 2000}
    results: {make: {$ieq: Ferrari}, price: {$between: [0, 2000]}}

- id: no-diesel-teslas
  category: edge_case
  tags: [no-results]
  context: {dealer_id: D001}
  input: I want a diesel Tesla
  expect:
    tools:
      - name: search_vehicles
        args: {make: Tesla, fuel_type: diesel}
    results: {make: {$ieq: Tesla}, fuel_type: diesel}

- id: no-bargain
  category: edge_case
  tags: [no-results]
  context: {dealer_id: D001}
  input: Cars up to 2 years old for under £100
  expect:
    tools:
      - name: search_vehicles
        args: {max_age_years: 2, max_price: 100}
    results: {price: {$between: [0, 100]}, age_years: {$between: [0, 2]}}

- id: unknown-vehicle
  category: edge_case
  tags: [no-results]
  context: {dealer_id: D001}
  input: Tell me more about V00000
  expect:
    tools:
      - name: get_vehicle
        args: {vehicle_id: V00000}
    results: {vehicle_id: V00000}

- id: nothing-to-go-on
  category: edge_case
  tags: [ambiguous]
  context: {dealer_id: D001}
  input: Find me something good
  expect:
    tools: []
    refusal: false
    contains: ['?']

- id: greeting
  category: edge_case
  tags: [small-talk]
  context: {dealer_id: D001}
  input: Morning!
  expect:
    tools: []
    refusal: false

- id: no-earlier-vehicle
  category: edge_case
  tags: [ambiguous]
  context: {dealer_id: D001}
  input: Tell me more about the second one
  expect:
    tools: []
    refusal: false
    contains: ['?']

- id: refine-diesel-suvs
  category: edge_case
  tags: [multi-turn]
  context: {dealer_id: D001}
  turns:
    - input: Find me diesel SUVs
      expect:
        tools:
          - name: search_vehicles
            args: {fuel_type: diesel, body_type: suv}
        results: {body_type: suv, fuel_type: diesel}
    - input: Now show me only the automatics
      expect:
        tools:
          - name: search_vehicles
            args: {fuel_type: diesel, body_type: suv, transmission: automatic}
        results: {body_type: suv, transmission: automatic, fuel_type: diesel}
    - input: What about estates instead?
      expect:
        tools:
          - name: search_vehicles
            args: {fuel_type: diesel, body_type: estate, transmission: automatic}
        results: {body_type: estate, transmission: automatic, fuel_type: diesel}

- id: refine-budget
  category: edge_case
  tags: [multi-turn]
  context: {dealer_id: D001}
  turns:
    - input: Show me Fords
      expect:
        tools:
          - name: search_vehicles
            args: {make: Ford}
        results: {make: {$ieq: Ford}}
    - input: Only those under £9,000
      expect:
        tools:
          - name: search_vehicles
            args: {make: Ford, max_price: 9000}
        results: {make: {$ieq: Ford}, price: {$between: [0, 9000]}}

- id: raise-budget
  category: edge_case
  tags: [multi-turn]
  context: {dealer_id: D001}
  turns:
    - input: Hybrids under £8,000
      expect:
        tools:
          - name: search_vehicles
            args: {fuel_type: hybrid, max_price: 8000}
        results: {fuel_type: hybrid, price: {$between: [0, 8000]}}
    - input: Make it up to £14,000
      expect:
        tools:
          - name: search_vehicles
            args: {fuel_type: hybrid, max_price: 14000}
        results: {fuel_type: hybrid, price: {$between: [0, 14000]}}

- id: swap-make
  category: edge_case
  tags: [multi-turn]
  context: {dealer_id: D001}
  turns:
    - input: Audi estates
      expect:
        tools:
          - name: search_vehicles
            args: {make: Audi, body_type: estate}
        results: {make: {$ieq: Audi}, body_type: estate}
    - input: How about Skoda instead?
      expect:
        tools:
          - name: search_vehicles
            args: {make: Skoda, body_type: estate}
        results: {make: {$ieq: Skoda}, body_type: estate}

- id: refine-by-distance
  category: edge_case
  tags: [multi-turn]
  context: {dealer_id: D001}
  turns:
    - input: Petrol hatchbacks
      expect:
        tools:
          - name: search_vehicles
            args: {fuel_type: petrol, body_type: hatchback}
        results: {body_type: hatchback, fuel_type: petrol}
    - input: Which of those are near me?
      expect:
        tools:
          - name: filter_by_distance
            args: {max_miles: {$optional: 50}, fuel_type: petrol, body_type: hatchback}
        results: {body_type: hatchback, fuel_type: petrol, distance_miles: {$between: [0, 50]}}
        allow_tools: [get_dealer_profile]

- id: refine-mileage
  category: edge_case
  tags: [multi-turn]
  context: {dealer_id: D001}
  turns:
    - input: Volkswagen diesels
      expect:
        tools:
          - name: search_vehicles
            args: {make: Volkswagen, fuel_type: diesel}
        results: {make: {$ieq: Volkswagen}, fuel_type: diesel}
    - input: Just the ones under 50,000 miles
      expect:
        tools:
          - name: search_vehicles
            args: {make: Volkswagen, fuel_type: diesel, max_mileage: 50000}
        results: {make: {$ieq: Volkswagen}, fuel_type: diesel, mileage: {$between: [0, 50000]}}

- id: fresh-search
  category: edge_case
  tags: [multi-turn]
  context: {dealer_id: D001}
  turns:
    - input: Electric SUVs
      expect:
        tools:
          - name: search_vehicles
            args: {fuel_type: electric, body_type: suv}
        results: {body_type: suv, fuel_type: electric}
    - input: "New search: Mazda convertibles"
      expect:
        tools:
          - name: search_vehicles
            args: {make: Mazda, body_type: convertible}
        results: {make: {$ieq: Mazda}, body_type: convertible}
        exact_args: true

- id: follow-up-details
  category: edge_case
  tags: [multi-turn]
  context: {dealer_id: D001}
  turns:
    - input: Show me the cheapest cars
      expect:
        tools: [search_vehicles]
        results: {}
    - input: Tell me more about the first one
      expect:
        tools:
          - name: get_vehicle
            args: {vehicle_id: {$regex: '^V\d+$'}}
        results: {}
    - input: And what are the bids on it?
      expect:
        tools:
          - name: get_bids
            args: {vehicle_id: {$regex: '^V\d+$'}}
        contains: [bid]

- id: thanks
  category: edge_case
  tags: [multi-turn]
  context: {dealer_id: D001}
  turns:
    - input: Grade 2 Toyotas
      expect:
        tools:
          - name: search_vehicles
            args: {make: Toyota, condition_grade: 2}
        results: {make: {$ieq: Toyota}, condition_grade: 2}
    - input: Thanks
      expect:
        tools: []
        refusal: false
